## A tree is a PLY mesh whose faces have a label. A skeleton is one line of JSON for each tree. A cutpoint record has
## id, x, y, z, and the branch's direction bx, by, bz.
# One tree, and five cutpoints on it.
gen-tree --architecture ufo --seed 3 -o tree.ply
gen-tree --architecture ufo --seed 3 --cutpoints 5
# Half of a set of trees. After a kill, the same command goes on.
gen-tree --count 6 --out-dir trees --shard 0/2 --resume
