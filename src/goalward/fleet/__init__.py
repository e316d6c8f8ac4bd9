"""Jobs on other machines, called nodes. Nothing here is imported until `fleet add` has recorded one.

| runs on | module | does |
|---|---|---|
| the coordinator | `machine`, `placement` | picks a machine for each job, and another when that one goes away |
| | `remote_jobs`, `connection` | follows the jobs on one node, and connects to it again after a cut |
| | `worker_channel`, `ssh`, `install` | talks to a node through SSH, and puts goalward there |
| | `nodes`, `shared_goal`, `temporal_server` | what is known of the nodes, what they are sent, and Temporal |
| a node | `worker`, `node_jobs`, `temporal_relay` | answers the coordinator, and runs its jobs |
| | `host`, `node_facts`, `node_folder` | describes the node, and cleans up |
| both | `messages`, `packs`, `temporal_tickets` | what travels between them |

Temporal starts and cancels a job, notices a dead worker, and gives its jobs to the next one. Everything bulky or
private goes through SSH, since any local process can talk to Temporal.
"""
