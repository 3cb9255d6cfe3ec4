//! NCCL, and RCCL, which reads the same variables.

use super::interface::{Fabric, Suspect, UserSettings, Variables};

pub struct Nccl;

impl Fabric for Nccl {
    fn user_settings(&self) -> UserSettings {
        UserSettings {
            tuning: &["NCCL_", "RCCL_"],
            reported: &["NCCL_"],
            ..UserSettings::default()
        }
    }

    fn switch_off(&self, suspect: Suspect) -> Variables {
        if suspect == Suspect::PeerToPeer { &[("NCCL_P2P_DISABLE", "1")] } else { &[] }
    }
}
