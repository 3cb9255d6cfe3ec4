//! Checks that an install holds machine code for each GPU target that it was planned for.
//!
//! A makefile that ignores its flags builds for its own defaults and exits 0. Only the headers of
//! the embedded code are read: it can run to a gigabyte, and is often compressed.

use std::collections::BTreeSet;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

use crate::base::error::Error;
use crate::base::{elf, text};
use crate::store::Manifest;

const FATBIN_MAGIC: u64 = 0xBA55_ED50;
/// The other kind is PTX, which an older driver cannot compile.
const MACHINE_CODE: u64 = 2;
const BUNDLE_MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const BUNDLE_ALIGNMENT: u64 = 4096;

/// The GPUs that an install was planned for, as `sm_80` or `gfx908`.
pub fn targets(manifest: &Manifest) -> Vec<String> {
    let nvidia = manifest.cuda.iter().flat_map(|cuda| &cuda.targets).map(|n| format!("sm_{n}"));
    let amd = manifest.rocm.iter().flat_map(|rocm| &rocm.targets).map(ToString::to_string);
    nvidia.chain(amd).collect()
}

pub(super) fn faults(prefix: &Path, manifest: &Manifest) -> Vec<Error> {
    let wanted = targets(manifest);
    let fault = |name: &String| {
        let held = held_in(&prefix.join(name));
        let missing = text::list(wanted.iter().filter(|target| !held.contains(*target)));
        let held = if held.is_empty() { "no GPU at all".into() } else { text::list(held) };
        (!missing.is_empty()).then(|| {
            Error::failed(format!("check failed (GPU code): {name} holds no code for {missing}"))
                .details([format!("it holds code for {held}")])
                .hint("its build ignored the GPU targets; the compile log shows what the compiler was given")
        })
    };
    manifest.gpu_code.iter().filter_map(fault).collect()
}

pub fn held_in(path: &Path) -> BTreeSet<String> {
    let mut held = BTreeSet::new();
    let Ok(file) = File::open(path).map(Reader) else { return held };
    // What was read before any damage still counts.
    elf::section_range(path, ".nv_fatbin").and_then(|range| file.fatbins(range, &mut held));
    elf::section_range(path, ".hip_fatbin").and_then(|range| file.bundles(range, &mut held));
    held
}

struct Reader(File);

impl Reader {
    fn bytes(&self, at: u64, count: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; count];
        self.0.read_exact_at(&mut bytes, at).ok().map(|()| bytes)
    }

    /// Little-endian, of `width` bytes.
    fn number(&self, at: u64, width: usize) -> Option<u64> {
        Some(self.bytes(at, width)?.iter().rfold(0, |number, byte| number << 8 | u64::from(*byte)))
    }

    /// NVIDIA's: for each object file, a header and then an image for each target.
    fn fatbins(&self, section: Range<u64>, held: &mut BTreeSet<String>) -> Option<()> {
        let mut at = section.start;
        while at < section.end {
            if self.number(at, 4)? != FATBIN_MAGIC {
                at += 8;
                continue;
            }
            let mut image = at + self.number(at + 6, 2)?.max(16);
            at = image.checked_add(self.number(at + 8, 8)?)?;
            while image < at.min(section.end) {
                if self.number(image, 2)? == MACHINE_CODE {
                    held.insert(format!("sm_{}", self.number(image + 28, 4)?));
                }
                let (header, body) = (self.number(image + 4, 4)?, self.number(image + 8, 8)?);
                image = image.checked_add(header.max(32))?.checked_add(body)?;
            }
        }
        Some(())
    }

    /// Clang's: for each object file, a table of names such as `hipv4-amdgcn-amd-amdhsa--gfx908`.
    fn bundles(&self, section: Range<u64>, held: &mut BTreeSet<String>) -> Option<()> {
        for start in section.step_by(BUNDLE_ALIGNMENT as usize) {
            if self.bytes(start, BUNDLE_MAGIC.len())? != BUNDLE_MAGIC {
                continue;
            }
            let count_at = start + BUNDLE_MAGIC.len() as u64;
            let mut row = count_at + 8;
            for _ in 0..self.number(count_at, 8)? {
                let length = u8::try_from(self.number(row + 16, 8)?).ok()?;
                let name = self.bytes(row + 24, length.into())?;
                let name = String::from_utf8_lossy(&name);
                let target = name.find("gfx").and_then(|at| name[at..].split(':').next());
                held.extend(target.map(str::to_owned));
                row += 24 + u64::from(length);
            }
        }
        Some(())
    }
}
