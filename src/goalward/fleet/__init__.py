"""Jobs on other machines. Nothing here is imported until `fleet add` has recorded a node.

On the coordinator, `placement` picks a machine, `remote` follows a job on one node, and `connection` keeps an SSH
`link` to it. On the node, `worker` answers that link and `site` runs the jobs. Temporal starts and cancels
them, with `tickets`. Everything bulky or private goes through SSH, as the messages in `wire`.
"""
