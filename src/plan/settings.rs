//! Checks the names and values in `--set` and `--use`, so that none is silently ignored.

use super::{Inputs, Plan};
use crate::base::error::{Error, Result};
use crate::base::name::PackageName;
use crate::base::text;
use crate::config::{Request, Setting};
use crate::recipe::Recipe;

/// What the user set an option to: directly, or through a dependant that passes it on.
pub(super) fn value_of<'a>(inputs: &Inputs<'a>, recipe: &Recipe, option: &str) -> Option<&'a str> {
    let passes_it_on = |setting: &&Setting| {
        let rule = inputs.recipes.get(&setting.package).and_then(|from| from.options.get(option));
        rule.and_then(|rule| rule.passed_to.as_ref())
            .is_some_and(|to| to.get_ref() == recipe.name())
    };
    let named = || inputs.request.settings.iter().filter(|setting| setting.option == option);
    let direct = named().rfind(|setting| setting.package == *recipe.name());
    direct.or_else(|| named().rfind(passes_it_on)).map(|setting| setting.value.as_str())
}

pub(super) fn check_before_resolving(inputs: &Inputs) -> Result<()> {
    let check =
        |setting: &Setting| check_setting(inputs.recipes.get(&setting.package)?, setting).err();
    Error::gather(inputs.request.settings.iter().filter_map(check))
}

pub fn check_setting(recipe: &Recipe, setting: &Setting) -> Result<()> {
    let Setting { package, option, value } = setting;
    let options = recipe.options_in_order();
    let Some((_, rule)) = options.iter().find(|(name, _)| name == option) else {
        return Err(Error::refused(format!("recipe `{package}` has no option `{option}`"))
            .hint(text::suggestion(option, options.iter().map(|(name, _)| *name))));
    };
    match rule.read(Some(value)) {
        Ok(_) => Ok(()),
        Err(hint) => {
            Err(Error::refused(format!("{package}.{option} cannot be `{value}`")).hint(hint))
        }
    }
}

pub(super) fn check_all_took_effect(request: &Request, plan: &Plan) -> Result<()> {
    let absent = |flag: &str, name: &PackageName| {
        let planned = plan.packages.iter().map(|package| package.name.as_str());
        Error::refused(format!("`{flag}` names `{name}`, which is not part of this plan"))
            .hint(text::suggestion(name.as_str(), planned))
    };
    let of_settings =
        request.settings.iter().filter_map(|setting| match plan.get(&setting.package) {
            None => Some(absent("--set", &setting.package)),
            Some(package) if package.build().is_none() => Some(
                Error::refused(format!("`--set` cannot change the site's own {package}")).hint(
                    format!("name a release to build in its place: {}@VERSION", package.name),
                ),
            ),
            Some(_) => None,
        });
    let unused = request.site_choices.iter().filter(|choice| plan.get(&choice.package).is_none());
    Error::gather(of_settings.chain(unused.map(|choice| absent("--use", &choice.package))))
}
