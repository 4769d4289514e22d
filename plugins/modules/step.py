#!/usr/bin/python
# Copyright: Contributors to kvtier.offload
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: step
short_description: Internal. Run one step of a role on the controller
description:
  - Only the collection's roles use this, and it can change in any release. Use the roles in your own playbooks.
  - It reads the C(kvtier_) variables, and reaches a cluster through C(K8S_AUTH_*) or a kubeconfig.
version_added: 1.1.0
author: The kvtier.offload contributors (!UNKNOWN)
extends_documentation_fragment: [kvtier.offload.attributes]
attributes:
  check_mode:
    support: partial
    details: >-
      Steps say what they would change, and V(cluster_probe) is skipped. A run's folder is still brought up to date
      from the artifact store, which starts a pod if that is a PVC.
  diff_mode:
    support: partial
    details: Steps show their changes to cluster objects and to a service's spec, but not to files.
options:
  name:
    description: The step. Each takes only the options below that name it.
    type: str
    required: true
    choices: [settings, lock, upload, predict, disconnected, benchmark_preflight, benchmark, serve, operate, audit,
              purge, cluster_preflight, cluster_operators, cluster_objects, cluster_probe, cluster_teardown, discover]
  run:
    description: Without C(kvtier_run_id), V(settings) starts a new run, or takes this play's run or else the latest.
    type: str
    choices: [new, existing]
  run_id:
    description: The run that V(lock), V(predict), V(benchmark) or V(cluster_probe) works on.
    type: str
  folder:
    description: The folder of C(kvtier_results_dir) whose new files V(upload) sends to the artifact store, if any.
    type: str
  strict:
    description: If this is false, V(benchmark_preflight) warns about problems and does not fail.
    type: bool
  stages:
    description: The stages that V(cluster_preflight) checks for.
    type: list
    elements: str
    choices: [storage, platform, assess, serving]
  owner:
    description: The role that owns what V(cluster_operators) or V(cluster_objects) creates, for C(kvtier_remove).
    type: str
    choices: [storage, platform]
  packages:
    description: The OLM packages that V(cluster_operators) installs, or adopts as they are.
    type: list
    elements: str
  definitions:
    description:
      - The objects for V(cluster_objects), in order. Ours are created or updated, and anybody else's are left alone.
      - An item with C(into) adds to the object that it names, or to an earlier item of that kind. At its C(path) it
        sets a C(value), adds a list C(entry), or turns on a C(switch) in YAML text. Teardown undoes exactly that.
    type: list
    elements: dict
  update:
    description: If this is false, V(cluster_objects) never changes an object that exists.
    type: bool
  planned:
    description: The probe that V(cluster_probe) runs as Jobs, as M(kvtier.offload.assess_step) planned it.
    type: dict
"""

EXAMPLES = r"""
- name: Read the settings
  kvtier.offload.step:
    name: settings
  register: checked
"""

RETURN = r""""""
