## It reads PLY documents in the crane's frame, and writes a target record for each: id, status, x, y, z, yaw, z_raw,
## score and policy. A model is ONNX, from [1, n, 3] points to [1, n, 4] outputs; see docs/models.md.
# The learned policy's choice, and the heuristic's.
crane-exec gaze --rig sim:pile.json --logs 30 | cloud-crop --site testbed -o seen.ply
grasp-score seen.ply --scores scores.ply
grasp-score seen.ply --policy heuristic --format csv
