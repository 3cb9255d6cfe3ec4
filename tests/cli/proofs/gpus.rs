//! Sick GPUs and drivers, and MPIs that fail on GPU memory.

use super::{assert_blames, assert_fails, faulty_mpi};
use crate::support::Site;

const ON_DEVICE: &str = "gpu: default, 2 ranks";

fn gpu_node() -> Site {
    let site = Site::new();
    site.standin_toolkit();
    site.gpu("A100", 80, "560.35.05", 0);
    site
}

#[requires::open_mpi]
#[test]
fn the_kernel_runs_on_every_gpu_and_a_sick_one_is_the_nodes() {
    let variables = [("STANDIN_GPUS", "8"), ("STANDIN_SICK_GPU", "5")];
    let ran = gpu_node().run_with(&variables, "verify --mpi /usr --json").code(1);
    assert_fails(&ran, "cuda: kernel", "the kernel's sum on GPU 5 is");
    assert_blames(&ran, "cuda: kernel", "node");
}

#[requires::open_mpi]
#[test]
fn a_silent_driver_fails_the_node_and_the_command_still_ends() {
    let silent = [("STANDIN_NVML", "silent")];
    let ran = gpu_node().run_with(&silent, "verify --mpi /usr --timeout 8 --json").code(1);
    assert_fails(&ran, "gpu: driver", "the GPU driver does not answer");
    assert_blames(&ran, "gpu: driver", "node");
    assert_eq!(ran.check("gpu: device pointers")["status"], "skipped");
}

#[test]
fn a_gpu_that_cannot_be_opened_is_reported_unless_it_is_another_jobs() {
    let site = gpu_node();
    let lost = [("STANDIN_NVML", "second-is-lost")];
    site.run_with(&lost, "doctor").code(1).says("the driver cannot open 1 of 2 GPUs: GPU 1");
    site.run_with(&[("STANDIN_NVML", "second-is-denied")], "doctor").never_says("cannot open");
}

#[requires::open_mpi]
#[test]
fn a_gpu_that_cannot_be_opened_fails_the_node() {
    let (site, lost) = (gpu_node(), [("STANDIN_NVML", "second-is-lost")]);
    let ran = site.run_with(&lost, "verify --mpi /usr --json").code(1);
    assert_fails(&ran, "gpu: driver", "cannot open 1 of 2 GPUs");
    assert_blames(&ran, "gpu: driver", "node");
}

#[requires::open_mpi]
#[test]
fn cuda_that_is_built_in_but_switched_off_gets_the_setting_as_its_fix() {
    let site = gpu_node();
    faulty_mpi(&site, "no-cuda");
    // As conda-forge's Open MPI 5.0.11 prints them.
    site.write(
        "mpi/bin/ompi_info",
        "#!/bin/sh\n[ \"$2\" = --all ] || exit 0\n\
         echo mca:opal:base:param:opal_built_with_cuda_support:value:true\n\
         echo mca:opal:base:param:opal_cuda_support:value:false\n",
    );
    let ran = site.run("verify --mpi mpi --json").code(1).never_says("use an MPI built with");
    assert!(ran.check(ON_DEVICE)["fix"].to_string().contains("OMPI_MCA_opal_cuda_support=1"));
    assert_blames(&ran, ON_DEVICE, "environment");
}

#[requires::open_mpi]
#[test]
fn an_mpi_on_amds_gpus_is_judged_by_its_support_for_rocm() {
    let site = Site::new();
    site.standin_rocm("opt/rocm", "6.2.0");
    site.amd_gpu(90008);
    faulty_mpi(&site, "no-cuda");
    let ran = site.run("verify --mpi mpi --json").code(1).never_says("CUDA-aware:");
    assert_fails(&ran, ON_DEVICE, "crashed in");
    faulty_mpi(&site, "no-rocm");
    let ran = site.run("verify --mpi mpi --json").code(1);
    assert_fails(&ran, ON_DEVICE, "not ROCm-aware: MPIX_Query_rocm_support() says no");
}
