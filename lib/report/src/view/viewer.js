const FRAMES_PER_S = 15;
const VERTEX = `#version 300 es
in vec3 point; in vec4 colour;
uniform vec3 shift, stretch, pan; uniform vec4 turn; uniform mat3 view; uniform float size;
out vec3 seen; flat out vec3 paint;
void main() {
  seen = view * (point + 2.0 * cross(turn.xyz, cross(turn.xyz, point) + turn.w * point) + shift) + pan;
  paint = colour.rgb;
  gl_Position = vec4(seen * stretch, 1.0);
  gl_PointSize = size;
}`;
const FRAGMENT = `#version 300 es
precision highp float;
in vec3 seen; flat in vec3 paint; uniform bool lit; out vec4 pixel;
void main() {
  vec3 normal = normalize(cross(dFdx(seen), dFdy(seen)));
  pixel = vec4(paint * (lit ? 0.45 + 0.55 * abs(dot(normal, vec3(-0.36, 0.48, 0.8))) : 1.0), 1.0);
}`;

const canvas = document.querySelector("canvas");
const [caption, play, time] = ["caption", "play", "time"].map((id) => document.getElementById(id));
const picture = JSON.parse(canvas.dataset.picture);
const gl = canvas.getContext("webgl2");
if (!gl) {
  caption.textContent = "This page needs WebGL 2. cloud-view can also write a PNG.";
  throw new Error(caption.textContent);
}

const program = gl.createProgram();
for (const [kind, source] of [[gl.VERTEX_SHADER, VERTEX], [gl.FRAGMENT_SHADER, FRAGMENT]]) {
  const shader = gl.createShader(kind);
  gl.shaderSource(shader, source);
  gl.compileShader(shader);
  gl.attachShader(program, shader);
}
gl.linkProgram(program);
gl.useProgram(program);
gl.enable(gl.DEPTH_TEST);
const names = ["shift", "stretch", "pan", "turn", "view", "size", "lit"];
const uniform = Object.fromEntries(names.map((name) => [name, gl.getUniformLocation(program, name)]));

function upload(target, base64) {
  const bytes = Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));
  gl.bindBuffer(target, gl.createBuffer());
  gl.bufferData(target, bytes, gl.STATIC_DRAW);
  return bytes.length;
}

// A vertex is three floats and four bytes of colour.
function load({ vertices, indices }) {
  const array = gl.createVertexArray();
  gl.bindVertexArray(array);
  const count = upload(gl.ARRAY_BUFFER, vertices) / 16;
  for (const [name, width, type, offset] of [["point", 3, gl.FLOAT, 0], ["colour", 4, gl.UNSIGNED_BYTE, 12]]) {
    const place = gl.getAttribLocation(program, name);
    gl.enableVertexAttribArray(place);
    gl.vertexAttribPointer(place, width, type, type !== gl.FLOAT, 16, offset);
  }
  return { array, count: indices === undefined ? count : upload(gl.ELEMENT_ARRAY_BUFFER, indices) / 4 };
}

const cloud = load({ vertices: picture.points });
const parts = picture.parts.map(load);
const eye = { azimuth: picture.azimuth, elevation: picture.elevation, radius: picture.radius, pan: [0, 0, 0] };

function draw() {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
  Object.assign(canvas, { width, height });
  gl.viewport(0, 0, width, height);
  const [s, c] = [Math.sin(eye.azimuth), Math.cos(eye.azimuth)];
  const [rise, level] = [Math.sin(eye.elevation), Math.cos(eye.elevation)];
  gl.uniformMatrix3fv(uniform.view, true, [-s, c, 0, -c * rise, -s * rise, level, c * level, s * level, rise]);
  const scale = Math.min(width, height) / eye.radius;
  gl.uniform3f(uniform.stretch, scale / width, scale / height, -0.02 / picture.radius);
  gl.uniform3fv(uniform.pan, eye.pan);
  gl.uniform1f(uniform.size, Math.min(Math.max((0.2 * scale * picture.radius) / Math.sqrt(cloud.count + 1), 1.5), 12));

  const place = (part, [x, y, z, ...turn], lit) => {
    gl.bindVertexArray(part.array);
    gl.uniform3f(uniform.shift, x, y, z);
    gl.uniform4fv(uniform.turn, turn);
    gl.uniform1i(uniform.lit, lit);
  };
  place(cloud, [0, 0, 0, 0, 0, 0, 1], false);
  if (cloud.count) gl.drawArrays(gl.POINTS, 0, cloud.count);
  // A frame lists only what changed. A part without a pose is gone.
  const shown = picture.frames.slice(0, Number(time?.value ?? 0) + 1);
  const poses = new Map(shown.flatMap((frame) => frame.changes).map((change) => [change[0], change]));
  for (const [index, [, ...pose]] of poses) {
    if (!pose.length) continue;
    place(parts[index], pose, true);
    gl.drawElements(gl.TRIANGLES, parts[index].count, gl.UNSIGNED_INT, 0);
  }
  caption.textContent = shown.at(-1)?.caption ?? "";
}

canvas.onpointermove = ({ buttons, shiftKey, movementX, movementY }) => {
  if (!buttons) return;
  if (shiftKey || buttons > 1) {
    const metres = (2 * eye.radius) / Math.min(canvas.clientWidth, canvas.clientHeight);
    eye.pan = [eye.pan[0] + movementX * metres, eye.pan[1] - movementY * metres, 0];
  } else {
    eye.azimuth -= movementX / 200;
    eye.elevation = Math.min(Math.max(eye.elevation + movementY / 200, -Math.PI / 2), Math.PI / 2);
  }
  draw();
};
canvas.oncontextmenu = (event) => event.preventDefault();
canvas.onwheel = (event) => {
  event.preventDefault();
  eye.radius *= 1.15 ** Math.sign(event.deltaY);
  draw();
};
onresize = draw;

let timer = null;
function setPlaying(playing) {
  clearInterval(timer);
  timer = playing ? setInterval(advance, 1000 / FRAMES_PER_S) : null;
  play.textContent = playing ? "Pause" : "Play";
}
function advance() {
  time.stepUp();
  if (time.value === time.max) setPlaying(false);
  draw();
}
if (play) {
  play.onclick = () => {
    if (!timer && time.value === time.max) time.value = 0;
    setPlaying(!timer);
  };
  time.oninput = draw;
}
draw();
