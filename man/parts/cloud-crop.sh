## It reads PLY, PCD, XYZ text, 16-bit depth PNG and ROS 2 bags. It writes PLY documents back to back, whose comments
## carry the id, the frame and the action box.
# From the camera's frame to 2048 points about the rack.
crane-exec gaze --rig sim:pile.json --logs 30 -o frame.ply
cloud-crop --site testbed frame.ply -o seen.ply
# From millimetres in text to metres in PLY.
echo '100 200 300' | cloud-crop --scale 0.001 --ascii
