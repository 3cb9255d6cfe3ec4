//! `compat`: which releases work with which CUDA toolkit, by the same conditions that `plan` uses.

pub mod command;
mod fitting;
pub mod machine;
pub mod matrix;

use crate::base::error::{Error, Result};
use crate::base::types::name::PackageName;
use crate::base::types::range::VersionRange;
use crate::base::types::version::Version;
use crate::base::{parallel, text};
use crate::config::GpuArch;
use crate::host::cuda_limits;
use crate::install::Context;
use crate::output::compat::{Compatibility, SiteRow};
use crate::plan::Cuda;
use crate::recipe::schema::Use;
use crate::recipe::{Catalog, Recipe};

pub struct Question<'a> {
    /// Packages, and libraries of the site's matrix. An empty list means all.
    pub names: &'a [PackageName],
    pub cuda: Option<&'a Version>,
    pub gpu_arch: GpuArch,
    pub driver: Option<&'a Version>,
}

pub fn run(
    context: &Context,
    question: &Question,
    mut site: Vec<SiteRow>,
) -> Result<Compatibility> {
    let catalog = Catalog::new(&context.dirs.recipes)?;
    let in_matrix = |name: &PackageName| site.iter().any(|row| row.library == name.as_str());
    let mut names = question.names.to_vec();
    names.retain(|name| !in_matrix(name) || catalog.names().contains(name.as_str()));
    if question.names.is_empty() {
        names = catalog.names().iter().filter_map(|name| name.parse().ok()).collect();
    }
    let recipes = catalog.load_with_dependencies(&names)?;
    let is_shown = |recipe: &&Recipe| {
        let is_of_interest = !question.names.is_empty() || recipe.uses.contains(&Use::Cuda);
        names.contains(recipe.name()) && !recipe.releases.is_empty() && is_of_interest
    };
    let shown: Vec<&Recipe> = recipes.iter().filter(is_shown).collect();

    site.retain(|row| {
        is_asked(question, &row.cuda)
            && (question.names.is_empty()
                || question.names.iter().any(|name| row.library == name.as_str()))
    });
    let (toolkits, ruled_out) = toolkits(question, &site)?;
    site.retain(|row| !ruled_out.contains(&row.cuda));
    let fits = parallel::map(&toolkits, context.jobs(), |cuda| fitting::of(cuda, &shown, &recipes));
    Ok(Compatibility { toolkits: fits.into_iter().collect::<Result<_>>()?, site })
}

/// `12` asks for every 12.x, and `12.6.85` for 12.6.
fn is_asked(question: &Question, series: &Version) -> bool {
    question.cuda.is_none_or(|asked| {
        VersionRange::family_of(asked).contains(series)
            || VersionRange::family_of(series).contains(asked)
    })
}

/// Splits the toolkits that were asked about into those that support the GPUs and the driver, and
/// the rest. `site` holds the rows of the site's matrix that were asked about.
fn toolkits(question: &Question, site: &[SiteRow]) -> Result<(Vec<Cuda>, Vec<Version>)> {
    let (mut serving, mut ruled_out, mut conflict) = (Vec::new(), Vec::new(), None);
    for limits in cuda_limits::all().iter().filter(|limits| is_asked(question, &limits.version)) {
        let cuda = match question.driver.filter(|driver| is_older(driver, &limits.driver)) {
            Some(driver) => Err(Error::refused(format!(
                "CUDA {} needs driver {} or later, not {driver}",
                limits.version, limits.driver
            ))
            .hint("`buildhpc compat` with no `--cuda` lists each toolkit's driver")),
            None => machine::cuda(&limits.version, &question.gpu_arch),
        };
        match cuda {
            Ok(cuda) => serving.push(cuda),
            Err(error) => {
                tracing::debug!("CUDA {} is ruled out: {error}", limits.version);
                ruled_out.push(limits.version.clone());
                conflict = conflict.or(Some(error));
            }
        }
    }
    match (conflict, question.cuda) {
        _ if !serving.is_empty() => Ok((serving, ruled_out)),
        (Some(conflict), _) => Err(conflict),
        (None, Some(asked)) if site.is_empty() => {
            let known = text::list(cuda_limits::all().iter().map(|limits| &limits.version));
            Err(Error::refused(format!("CUDA {asked} is not a release that buildhpc knows"))
                .hint(format!("choose from: {known}")))
        }
        (None, _) => Ok((serving, ruled_out)),
    }
}

/// `525` stands for that branch's drivers, the later ones too.
fn is_older(driver: &Version, floor: &Version) -> bool {
    driver < floor && !VersionRange::family_of(driver).contains(floor)
}
