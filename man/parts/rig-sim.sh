## The crane speaks its PLC's UDP protocol, and the arm RTDE version 2 with a dashboard and a script port. --print-site
## writes the JSON file of docs/site.md. Such a site serves only on loopback.
# Rehearse a cycle at 100 times the real speed.
rig-sim crane --print-site > site.json
rig-sim crane --logs 30 --speed 100 & emulator=$!
export BILLHOOK_SITE=site.json RIG='--rig udp://127.0.0.1 --execute'
crane-exec gaze $RIG | cloud-crop | grasp-score | crane-exec grasp $RIG
rig-sim ask 127.0.0.1:30310 truth
kill $emulator
