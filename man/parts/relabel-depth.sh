## It reads records with z, as JSON Lines or CSV, and answers in the same format. Every other field is kept.
# Grasp 0.3 m under the surface, and not 0.25.
echo '{"x": -4.3, "y": 2, "z": -0.5, "yaw": 0}' | relabel-depth --depth 0.3
