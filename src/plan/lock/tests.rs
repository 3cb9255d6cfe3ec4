//! Whatever text a lock carries comes back as it was.

use proptest::collection::{btree_map, vec};
use proptest::prelude::*;

use super::*;

const ANY_TEXT: &str = "([\x00-\x7f\u{feff}é]|\r\n|\n|\"\"\"|'{3}){0,12}";

fn name() -> impl Strategy<Value = PackageName> {
    "[a-z][a-z0-9_-]{0,5}".prop_map(|name| name.parse().unwrap())
}

prop_compose! {
    fn locked()(
        version in prop::option::of("[0-9][.][0-9]{1,2}(rc1|-1)?"),
        site in prop::option::of(ANY_TEXT),
        from in vec(ANY_TEXT, 0..2),
        dependencies in vec(name(), 0..3),
        options in btree_map(ANY_TEXT, prop_oneof![any::<bool>().prop_map(OptionValue::Switch), ANY_TEXT.prop_map(OptionValue::Text)], 0..3),
    ) -> Locked {
        let digest = site.is_none().then(|| Digest::of(from.concat()));
        let patches = from.iter().map(|text| (text.clone(), Digest::of(text))).collect();
        Locked { version: version.map(|text| text.parse().unwrap()), site, hash: digest, sha256: digest, from, dependencies, options, patches }
    }
}

prop_compose! {
    fn stack()(
        package in btree_map(name(), locked(), 0..3),
        host in btree_map(ANY_TEXT, ANY_TEXT, 0..3),
        texts in btree_map(name(), (ANY_TEXT, btree_map(ANY_TEXT, ANY_TEXT, 0..2)), 0..3),
    ) -> LockedStack {
        let as_texts = |(text, patches)| serde_json::from_value(serde_json::json!({ "text": text, "patches": patches })).unwrap();
        let recipes: BTreeMap<_, Texts> = texts.into_iter().map(|(name, texts)| (name, as_texts(texts))).collect();
        let keys = recipes.iter().map(|(name, texts)| (name.clone(), recipe_key(name, texts))).collect();
        let request = host.iter().map(|(key, value)| (key.clone(), value.clone().into())).collect();
        LockedStack { stack: Stack { recipes: keys, request, host, package }, recipes }
    }
}

proptest! {
    #![proptest_config(crate::base::seeded())]

    #[test]
    fn a_lock_reads_back_as_it_was_written_also_with_crlf(stacks in btree_map("[a-z][a-z0-9.]{0,5}", stack(), 1..3)) {
        let mut lock = Lock::default();
        for (name, stack) in &stacks {
            lock.set(&name.parse().unwrap(), stack.clone(), |_| true);
        }
        let text = lock.text().unwrap();
        for saved in [text.clone(), text.replace('\n', "\r\n")] {
            let read = Lock::parse(&TomlFile::new("lock".into(), &saved)).unwrap();
            prop_assert_eq!(read.text().unwrap(), &*text);
            for (name, stack) in &stacks {
                prop_assert_eq!(&read.get(&name.parse().unwrap()).unwrap(), stack);
            }
        }
    }
}
