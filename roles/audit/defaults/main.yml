---
# Written by `make generate` from plugins/module_utils/_inputs/settings.
# These are comments, since the collection applies the defaults and must know which you set.
# Set them in your inventory or with -e. One that shows no value is unset. The reference is docs/settings.md.

# Where storage is probed and models are served. A `host` is this machine, or one that is reached by SSH. It takes
# `host` or `openshift`.
# kvtier_target: host

# The kind of deployment. `production` enforces the governance rules (docs/security.md). It takes `poc` or
# `production`.
# kvtier_environment: poc

# The folder in which each run gets a folder of its own. It takes text.
# kvtier_results_dir: results

# The name of the run's folder. The id of an earlier run resumes it. If unset, `assess` starts a new run and `report`
# takes the latest. It takes text.
# kvtier_run_id:

# The artifact store (docs/installing.md), which keeps a copy of each run so that any job can resume it:
# `s3://bucket/folder`, `pvc://name/folder` or a mounted `/folder`. It takes text.
# kvtier_mirror:

# For a bucket, the URL of its server as the controller reaches it. It takes text.
# kvtier_mirror_endpoint:

# For a bucket, the region to sign requests for. It takes text.
# kvtier_mirror_region: us-east-1

# For a bucket, a PEM file of the CA that signed its server's certificate. It takes text.
# kvtier_mirror_ca:

# For a bucket, a Secret in `kvtier_namespace` with `AWS_ACCESS_KEY_ID` and `AWS_SECRET_ACCESS_KEY`. If unset, the
# controller's environment variables of those names are used. It takes text.
# kvtier_mirror_secret:

# For a PVC that has to be created, its storage class. If unset, the cluster's default class is used. It takes text.
# kvtier_mirror_class:

# For a PVC that has to be created, its size. It takes a number.
# kvtier_mirror_size: 10Gi

# On a host, the folder for vLLM, AIPerf, logs and the servers' state. `~` and `$NAME` are expanded there. It takes
# text.
# kvtier_host_dir: ~/.kvtier

# The name of the service. It takes text.
# kvtier_service_name: kvtier

# If true on OpenShift, `storage` makes encrypted classes (docs/security.md), and `serve` and `audit` accept no
# others. It takes true or false.
# kvtier_require_encryption: false

# The cluster that you mean, by its API address or its cluster ID. All work on a cluster requires it. It takes text.
# kvtier_cluster:

# The namespace of a run's Jobs and PVCs. It is created if it is missing. It takes text.
# kvtier_namespace: kvtier

# The namespace in which `serve` puts its service, apart from any benchmark. It takes text.
# kvtier_service_namespace: kvtier-serving

# The timeout of any one step. It takes a number.
# kvtier_wait_seconds: 1800

# The image built from `images/probe/Containerfile`, where the nodes can pull it. It takes text.
# kvtier_probe_image:

# A pull secret for the collection's images, in the namespace of their pods. It takes text.
# kvtier_image_pull_secret:
