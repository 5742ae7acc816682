## It reads cutpoint records (x, y, z, bx, by, bz), and writes reach records, as JSON Lines or CSV. A scene is a PLY
## mesh or cloud, or a JSON list of shapes. docs/commissioning.md has the rigs' protocols and the journal.
# Plan in a known scene.
gen-tree -o tree.ply
gen-tree --cutpoints 3 | ur5-reach --scene tree.ply --paths paths.jsonl
# Reach by sight, on a simulated arm.
gen-tree --cutpoints 2 | ur5-reach --rig sim:orchard.json --policy hybrid-ppo
