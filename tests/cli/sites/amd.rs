//! An MI100 site. Debian's hipcc compiles the probes; only stand-ins can run them here.

use crate::support::Site;
use crate::support::machine::{FIXTURES, assert_passes};

#[test]
fn rocm_takes_the_place_of_cuda_in_what_uses_it() {
    let site = Site::with_gcc("12.2.0");
    site.toolkit("usr/local/cuda", "12.6.85");
    site.standin_rocm("opt/rocm-5.7.1", "5.7.1");
    site.standin_rocm("opt/rocm-6.2.0", "6.2.0");
    let old = site.run("plan openmpi --rocm 5.7 --gpu-arch gfx908 --json").code(0);
    let with_rocm = site.expand("--with-rocm=$SITE/machine/opt/rocm-5.7.1");
    for package in ["ucx", "openmpi"] {
        assert_passes(&old, package, &[&with_rocm, "--without-cuda"]);
    }
    let new = site.run("plan openmpi --rocm auto --json").code(0);
    let is_kept = |name| old.package(name)["hash"] == new.package(name)["hash"];
    assert_eq!(["prrte", "ucx", "openmpi"].map(is_kept), [true, false, false]);
    assert_passes(&site.run("plan ucx --json").code(0), "ucx", &["--without-rocm"]);

    for (request, words) in [
        ("openmpi --rocm 6.1", "found ROCm 6.2.0"),
        ("openmpi --rocm machine/usr", "there is no ROCm toolkit in"),
        ("openmpi --rocm six", "give a version"),
        ("openmpi --rocm 6.2 --cuda 12.6", "both CUDA and ROCm"),
        ("openmpi --rocm 6.2 --gpu-arch 80", "gfx908"),
        ("openmpi --rocm 6.2 --gpu-arch native", "found no AMD GPU"),
        ("openmpi --rocm 5.7 --gpu-arch gfx942", "does not support gfx942"),
        ("openmpi --gpu-arch gfx908 --cuda none", "add `--rocm auto`"),
        ("rccl", "choose a ROCm with `--rocm`"),
        ("rccl-tests --rocm 6.2", "--source rccl-tests=PATH"),
        ("nccl-tests --rocm 6.2", "needs a CUDA toolkit"),
    ] {
        site.run(&format!("plan {request}")).code(2).says(words);
    }
}

#[test]
fn rccl_and_its_tests_are_proved_through_hip() {
    let site = Site::new();
    site.standin_rocm("opt/rocm", "6.2.0");
    site.amd_gpu(90010);
    site.run("plan ucx").code(0).says("has an AMD GPU (gfx90a); `--rocm auto`");
    let bundle = "__attribute__((section(\".hip_fatbin\"), used)) static const struct {\n\
                  char magic[24]; long count, at, size, length; char name[40]; } bundle =\n\
                  {\"__CLANG_OFFLOAD_BUNDLE__\", 1, 0, 0, 31, \"hipv4-amdgcn-amd-amdhsa--\" TARGET};\n";
    site.write("tests/bundle.c", bundle);
    site.write(
        "tests/Makefile",
        "all:\n\ttest -x $(HIPCC)\n\tmkdir build\n\t$(CC) -DTARGET='\"$(GPU_TARGETS)\"' bundle.c main.c \
         -I$(NCCL_HOME)/include -lrccl -o build/all_reduce_perf\n",
    );
    site.shell(&format!(
        "sed 's|<nccl.h>|<rccl/rccl.h>|' {FIXTURES}/all_reduce_standin.c > tests/main.c"
    ));
    let ran = site
        .run("install rccl-tests --rocm auto --gpu-arch native --source rccl-tests=tests --set rccl-tests.mpi=off --json")
        .code(0);
    assert_eq!(ran.version("rccl"), "2.20.5");
    for check in ["rocm: kernel", "nccl: allreduce", "nccl-tests: all_reduce_perf"] {
        assert_eq!(ran.check(check)["status"], "passed");
    }
    assert!(ran.check("built: rccl-tests")["detail"].as_str().unwrap().contains("code for gfx90a"));
    assert!(site.read("hipcc-was-given").contains("--offload-arch=gfx90a"));
    site.run("export").code(0).says("pkg:generic/rocm@6.2.0");
}

#[requires::tools("hipcc", "mpicc.openmpi")]
#[test]
fn hipcc_compiles_the_probes_and_its_code_is_recognised() {
    let site = Site::new();
    // An "MPI" of ours, made of Debian's, with one kernel that is compiled for the MI100 alone.
    let makefile = "all:\n\t$(HIPCC) -nogpuinc -nogpulib --offload-arch=gfx908 -c kernel.hip\ninstall:\n\
                    \tinstall -D kernel.o $(DESTDIR)$(prefix)/lib/kernel.o\n\tmkdir $(DESTDIR)$(prefix)/bin\n\
                    \tfor name in mpicc mpirun; do install $$name $(DESTDIR)$(prefix)/bin; done\n";
    let package = site.package("mpi", "1.0").file("Makefile", makefile);
    let package = package.file("kernel.hip", "__attribute__((device, used)) int on_device;\n");
    let package = ["mpicc", "mpirun"].iter().fold(package, |package, name| {
        package.file(name, &format!("#!/bin/sh\nexec /usr/bin/{name}.openmpi \"$@\"\n"))
    });
    let build =
        "system = \"make\"\nargs = [\"HIPCC={{ rocm.hipcc }}\"]\ngpu-code = [\"lib/kernel.o\"]";
    site.recipe("mpi", "role = \"mpi\"\nuses = [\"rocm\"]", &package.release(), build);
    site.run("install mpi --rocm /usr --gpu-arch gfx908,gfx90a")
        .code(1)
        .says("holds no code for gfx90a");
    let ran = site.run("install mpi --rocm /usr --gpu-arch gfx908 --json").code(0);
    let checks = ran.json()["checks"].to_string();
    assert!(checks.contains("compiles and links against this MPI"), "{checks}");
    assert_eq!(ran.check("rocm: kernel")["status"], "skipped");
    assert_eq!(ran.json()["level"], "host");
}

#[requires::tools("mpicc.openmpi")]
#[test]
fn anybodys_mpi_is_proved_through_hip_where_the_gpu_is_amds() {
    let site = Site::new();
    site.standin_rocm("opt/rocm", "6.2.0");
    site.amd_gpu(90008);
    assert_eq!(site.run("verify --mpi /usr --json").check("rocm: kernel")["status"], "passed");
    assert!(site.read("hipcc-was-given").contains("--offload-arch=gfx908"));
}
