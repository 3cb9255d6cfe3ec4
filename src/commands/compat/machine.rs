//! A made-up machine for the planner: it has the libraries that only a site can have, and nothing
//! installed. So what is said of a recipe holds anywhere, not only here.

use std::path::Path;

use crate::base::error::Result;
use crate::base::types::version::Version;
use crate::config::{GpuArch, Request};
use crate::host::compiler::Family;
use crate::host::gpu::Gpus;
use crate::host::toolkit::Toolkit;
use crate::plan::{Cuda, External, Hardware, Inputs, PlanProvider, Toolchain, toolchain};
use crate::recipe::{Recipe, RecipeSet};

pub struct Machine {
    pub toolchain: Toolchain,
    hardware: Hardware,
}

pub fn cuda(version: &Version, targets: &GpuArch) -> Result<Cuda> {
    let none = Gpus::default();
    toolchain::with_targets(Toolkit::nominal(version), targets, || &none)
}

impl Machine {
    /// Uses a late minor release of `gcc`, since a fault that one release brings in usually stays.
    pub fn new(gcc: u64, cuda: Option<Cuda>) -> Self {
        let toolchain = Toolchain::nominal(Family::Gcc, Version::from_numbers(&[gcc, 9]), cuda);
        let hardware = Hardware { arch: toolchain.platform.arch.clone(), ..Hardware::default() };
        Self { toolchain, hardware }
    }

    pub fn inputs<'a>(&'a self, request: &'a Request, recipes: &'a RecipeSet) -> Inputs<'a> {
        let Self { toolchain, hardware } = self;
        Inputs { request, recipes, toolchain, hardware, store: Path::new("/store"), provider: self }
    }
}

impl PlanProvider for Machine {
    fn externals(&self, recipe: &Recipe) -> Result<Vec<External>> {
        let site = recipe.site.iter().filter(|_| recipe.releases.is_empty());
        let copies = site.map(|site| External {
            prefix: "/usr".into(),
            version: Some(Version::from_numbers(&[999])),
            bin: Some("/usr/bin".into()),
            lib: Some("/usr/lib".into()),
            cuda: None,
            features: site.features.keys().map(|feature| (feature.clone(), true)).collect(),
        });
        Ok(copies.collect())
    }
}
