//! SHIM: use `checks::driver::hang`.

pub(super) fn silence(context: &super::VerifyContext) -> Option<crate::checks::Failure> {
    crate::checks::driver::hang(context.host.gpus())
}
