//! Volumes, and the claims on them.

use super::{Metadata, NodeSelector};

object! {
    pub struct VolumeClaim {
        pub metadata: Metadata,
        pub spec: ClaimSpec,
        pub status: ClaimStatus,
    }

    pub struct ClaimSpec {
        pub access_modes: Vec<String>,
        pub volume_name: String,
        pub storage_class_name: String,
    }

    pub struct ClaimStatus {
        pub phase: String,
    }

    pub struct PersistentVolume {
        pub metadata: Metadata,
        pub spec: VolumeSpec,
    }

    pub struct VolumeSpec {
        pub node_affinity: VolumeAffinity,
        pub csi: Option<CsiSource>,
    }

    pub struct VolumeAffinity {
        pub required: Option<NodeSelector>,
    }

    pub struct CsiSource {
        pub driver: String,
    }

    pub struct StorageClass {
        pub metadata: Metadata,
        pub volume_binding_mode: String,
    }

    pub struct CsiNode {
        pub metadata: Metadata,
        pub spec: CsiNodeSpec,
    }

    pub struct CsiNodeSpec {
        pub drivers: Vec<CsiDriver>,
    }

    pub struct CsiDriver {
        pub name: String,
        pub allocatable: DriverLimit,
    }

    pub struct DriverLimit {
        pub count: Option<u32>,
    }
}

impl VolumeClaim {
    pub fn is_bound(&self) -> bool {
        self.status.phase == "Bound" && !self.spec.volume_name.is_empty()
    }

    pub fn is_for_one_pod(&self) -> bool {
        self.spec
            .access_modes
            .iter()
            .any(|mode| mode == "ReadWriteOncePod")
    }
}

impl StorageClass {
    pub fn waits_for_a_pod(&self) -> bool {
        self.volume_binding_mode == "WaitForFirstConsumer"
    }
}

impl CsiNode {
    /// How many volumes of a driver the node can have attached.
    pub fn limit(&self, driver: &str) -> Option<u32> {
        let mut drivers = self.spec.drivers.iter();
        drivers.find(|own| own.name == driver)?.allocatable.count
    }
}
