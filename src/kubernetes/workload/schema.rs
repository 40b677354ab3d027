//! The fields of manifests, as far as a slip in them could change an answer.

use super::WorkloadKind;

#[derive(Clone, Copy)]
pub enum Shape {
    /// Fields that matter, each with its shape, and the names of those that do not.
    Object(&'static [(&'static str, Shape)], &'static str),
    ListOf(&'static Shape),
    /// A map of text, whose keys are the user's own.
    Labels,
    Quantities,
    Text,
    /// A number, a boolean or a percentage.
    Scalar,
    /// Taken as it is.
    Any,
}

use Shape::{Any, Labels, ListOf, Object, Quantities, Scalar, Text};

const TEXTS: Shape = ListOf(&Text);
const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";

pub const METADATA: Shape = Object(
    &[("name", Text), ("namespace", Text), ("labels", Labels)],
    "annotations generateName uid resourceVersion generation creationTimestamp deletionTimestamp \
     deletionGracePeriodSeconds ownerReferences finalizers managedFields selfLink",
);
const REQUIREMENTS: Shape = ListOf(&Object(
    &[("key", Text), ("operator", Text), ("values", TEXTS)],
    "",
));
const SELECTOR: Shape = Object(
    &[("matchLabels", Labels), ("matchExpressions", REQUIREMENTS)],
    "",
);
const RESOURCES: Shape = Object(
    &[
        ("requests", Quantities),
        ("limits", Quantities),
        ("claims", Any),
    ],
    "",
);

const PORT: Shape = Object(
    &[
        ("containerPort", Scalar),
        ("hostPort", Scalar),
        ("hostIP", Text),
        ("protocol", Text),
    ],
    "name",
);
const CONTAINERS: Shape = ListOf(&Object(
    &[
        ("name", Text),
        ("resources", RESOURCES),
        ("ports", ListOf(&PORT)),
        ("restartPolicy", Text),
    ],
    "image command args workingDir env envFrom resizePolicy restartPolicyRules volumeMounts \
     volumeDevices livenessProbe readinessProbe startupProbe lifecycle terminationMessagePath \
     terminationMessagePolicy imagePullPolicy securityContext stdin stdinOnce tty",
));

const NODE_TERM: Shape = Object(
    &[
        ("matchExpressions", REQUIREMENTS),
        ("matchFields", REQUIREMENTS),
    ],
    "",
);
const NODE_SELECTOR: Shape = Object(&[("nodeSelectorTerms", ListOf(&NODE_TERM))], "");
const POD_TERM: Shape = Object(
    &[
        ("labelSelector", SELECTOR),
        ("namespaces", TEXTS),
        ("namespaceSelector", SELECTOR),
        ("topologyKey", Text),
        ("matchLabelKeys", TEXTS),
        ("mismatchLabelKeys", TEXTS),
    ],
    "",
);
const POD_AFFINITY: Shape = Object(&[(REQUIRED, ListOf(&POD_TERM)), (PREFERRED, Any)], "");
const AFFINITY: Shape = Object(
    &[
        (
            "nodeAffinity",
            Object(&[(REQUIRED, NODE_SELECTOR), (PREFERRED, Any)], ""),
        ),
        ("podAffinity", POD_AFFINITY),
        ("podAntiAffinity", POD_AFFINITY),
    ],
    "",
);
const TOLERATION: Shape = Object(
    &[
        ("key", Text),
        ("operator", Text),
        ("value", Text),
        ("effect", Text),
        ("tolerationSeconds", Scalar),
    ],
    "",
);
const SPREAD: Shape = Object(
    &[
        ("maxSkew", Scalar),
        ("topologyKey", Text),
        ("whenUnsatisfiable", Text),
        ("labelSelector", SELECTOR),
        ("minDomains", Scalar),
        ("nodeAffinityPolicy", Text),
        ("nodeTaintsPolicy", Text),
        ("matchLabelKeys", TEXTS),
    ],
    "",
);
const VOLUME: Shape = Object(
    &[
        (
            "persistentVolumeClaim",
            Object(&[("claimName", Text), ("readOnly", Any)], ""),
        ),
        ("ephemeral", Any),
    ],
    "name awsElasticBlockStore azureDisk azureFile cephfs cinder configMap csi downwardAPI emptyDir \
     fc flexVolume flocker gcePersistentDisk gitRepo glusterfs hostPath image iscsi nfs \
     photonPersistentDisk portworxVolume projected quobyte rbd scaleIO secret storageos vsphereVolume",
);

pub const POD: Shape = Object(
    &[
        ("containers", CONTAINERS),
        ("initContainers", CONTAINERS),
        ("resources", RESOURCES),
        ("overhead", Quantities),
        ("nodeName", Text),
        ("nodeSelector", Labels),
        ("affinity", AFFINITY),
        ("tolerations", ListOf(&TOLERATION)),
        ("topologySpreadConstraints", ListOf(&SPREAD)),
        ("hostNetwork", Scalar),
        ("volumes", ListOf(&VOLUME)),
        ("priorityClassName", Text),
        ("priority", Scalar),
        ("preemptionPolicy", Text),
        ("runtimeClassName", Text),
        ("activeDeadlineSeconds", Scalar),
        ("schedulerName", Text),
        ("schedulingGates", Any),
        ("resourceClaims", Any),
    ],
    "automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks ephemeralContainers \
     hostAliases hostIPC hostPID hostUsers hostname hostnameOverride imagePullSecrets os \
     readinessGates restartPolicy securityContext serviceAccount serviceAccountName \
     setHostnameAsFQDN shareProcessNamespace subdomain terminationGracePeriodSeconds headroomLimits",
);
const TEMPLATE: Shape = Object(&[("metadata", METADATA), ("spec", POD)], "headroomDigest");

const ROLLING_UPDATE: Shape = Object(
    &[
        ("maxSurge", Scalar),
        ("maxUnavailable", Scalar),
        ("partition", Scalar),
    ],
    "",
);
const STRATEGY: Shape = Object(&[("type", Text), ("rollingUpdate", ROLLING_UPDATE)], "");

const DEPLOYMENT: Shape = Object(
    &[
        ("replicas", Scalar),
        ("selector", SELECTOR),
        ("template", TEMPLATE),
        ("strategy", STRATEGY),
        ("paused", Scalar),
    ],
    "minReadySeconds revisionHistoryLimit progressDeadlineSeconds",
);
const STATEFUL_SET: Shape = Object(
    &[
        ("replicas", Scalar),
        ("selector", SELECTOR),
        ("template", TEMPLATE),
        ("updateStrategy", STRATEGY),
        ("podManagementPolicy", Text),
        ("volumeClaimTemplates", Any),
        ("ordinals", Object(&[("start", Scalar)], "")),
    ],
    "serviceName minReadySeconds revisionHistoryLimit persistentVolumeClaimRetentionPolicy",
);
const REPLICA_SET: Shape = Object(
    &[
        ("replicas", Scalar),
        ("selector", SELECTOR),
        ("template", TEMPLATE),
    ],
    "minReadySeconds",
);
const DAEMON_SET: Shape = Object(
    &[
        ("selector", SELECTOR),
        ("template", TEMPLATE),
        ("updateStrategy", STRATEGY),
    ],
    "minReadySeconds revisionHistoryLimit",
);
const JOB: Shape = Object(
    &[
        ("parallelism", Scalar),
        ("completions", Scalar),
        ("suspend", Scalar),
        ("managedBy", Text),
        ("selector", SELECTOR),
        ("template", TEMPLATE),
    ],
    "activeDeadlineSeconds backoffLimit backoffLimitPerIndex completionMode manualSelector \
     maxFailedIndexes podFailurePolicy podReplacementPolicy successPolicy ttlSecondsAfterFinished",
);
const CRON_JOB: Shape = Object(
    &[(
        "jobTemplate",
        Object(&[("metadata", METADATA), ("spec", JOB)], ""),
    )],
    "schedule timeZone suspend concurrencyPolicy startingDeadlineSeconds successfulJobsHistoryLimit \
     failedJobsHistoryLimit",
);

/// Fields that are easily indented by a level too many or too few, or taken from another kind.
pub const OFTEN_MISPLACED: &str = "replicas parallelism completions template spec strategy updateStrategy \
    rollingUpdate maxSurge maxUnavailable containers initContainers resources requests limits cpu memory \
    ports hostPort hostNetwork nodeSelector affinity nodeAffinity podAffinity podAntiAffinity tolerations \
    topologySpreadConstraints priorityClassName runtimeClassName schedulerName volumes \
    volumeClaimTemplates namespace labels";

macro_rules! manifest {
    ($spec:ident) => {
        Object(
            &[("metadata", METADATA), ("spec", $spec)],
            "apiVersion kind status headroomInstances headroomAdd headroomGang headroomUnmodelled headroomMinReplicas",
        )
    };
}

pub const CUSTOM_RESOURCE: Shape = manifest!(Any);

pub fn of(kind: WorkloadKind) -> Shape {
    match kind {
        WorkloadKind::Deployment => manifest!(DEPLOYMENT),
        WorkloadKind::StatefulSet => manifest!(STATEFUL_SET),
        WorkloadKind::ReplicaSet => manifest!(REPLICA_SET),
        WorkloadKind::DaemonSet => manifest!(DAEMON_SET),
        WorkloadKind::Job => manifest!(JOB),
        WorkloadKind::CronJob => manifest!(CRON_JOB),
        WorkloadKind::Pod => manifest!(POD),
    }
}
