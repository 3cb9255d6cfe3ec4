//! Modulefiles, shells and the site's modules.
