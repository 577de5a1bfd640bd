// Draws each canvas's mesh or points with a depth buffer, so that the page needs no WebGL and no library.
const UNIT = Number(document.body.dataset.extent) / 32767;
const STOPS = [[0, 195, 203, 216], [64, 245, 194, 66], [140, 226, 87, 30], [255, 125, 11, 60]];
const COLOURS = Array.from({ length: 256 }, (_, level) => {
  const upper = Math.max(1, STOPS.findIndex((stop) => stop[0] >= level));
  const [a, b] = [STOPS[upper - 1], STOPS[upper]];
  return [1, 2, 3].map((i) => a[i] + ((b[i] - a[i]) * (level - a[0])) / (b[0] - a[0]));
});

function decode(text, Type) {
  return text && new Type(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
}

function project(vertices, size, turn, tilt) {
  const screen = new Float32Array(vertices.length), scale = UNIT * size * 0.46;
  const [c, s, ct, st] = [Math.cos(turn), Math.sin(turn), Math.cos(tilt), Math.sin(tilt)];
  for (let i = 0; i < vertices.length; i += 3) {
    const across = c * vertices[i] - s * vertices[i + 1], away = s * vertices[i] + c * vertices[i + 1];
    screen[i] = size / 2 + scale * across;
    screen[i + 1] = size / 2 - scale * (ct * vertices[i + 2] + st * away);
    screen[i + 2] = scale * (st * vertices[i + 2] - ct * away);
  }
  return screen;
}

function drawFaces(screen, faces, moved, size, paint) {
  for (let f = 0; f < faces.length; f += 3) {
    const [a, b, c] = [3 * faces[f], 3 * faces[f + 1], 3 * faces[f + 2]];
    const [x, y, z] = [screen[a], screen[a + 1], screen[a + 2]];
    const [ux, uy, uz] = [screen[b] - x, screen[b + 1] - y, screen[b + 2] - z];
    const [vx, vy, vz] = [screen[c] - x, screen[c + 1] - y, screen[c + 2] - z];
    const [nx, ny, area] = [uy * vz - uz * vy, uz * vx - ux * vz, ux * vy - uy * vx];
    if (!area) continue;
    const light = 0.42 + 0.66 * Math.max(0, (Math.sign(area) * (0.72 * area - 0.4 * nx - 0.57 * ny)) / Math.hypot(nx, ny, area));
    const [ma, mb, mc] = moved ? [moved[a / 3], moved[b / 3], moved[c / 3]] : [0, 0, 0];
    const right = Math.min(size - 1, x + Math.max(0, ux, vx)), bottom = Math.min(size - 1, y + Math.max(0, uy, vy));
    for (let row = Math.max(0, Math.ceil(y + Math.min(0, uy, vy))); row <= bottom; row++) {
      for (let column = Math.max(0, Math.ceil(x + Math.min(0, ux, vx))); column <= right; column++) {
        const u = ((column - x) * vy - (row - y) * vx) / area, v = (ux * (row - y) - uy * (column - x)) / area;
        if (u < -1e-4 || v < -1e-4 || u + v > 1.0001) continue;
        paint(column, row, z + u * uz + v * vz, ma + u * (mb - ma) + v * (mc - ma), light);
      }
    }
  }
}

function drawPoints(screen, moved, size, paint) {
  const radius = Math.max(1, (0.33 * size) / Math.sqrt(screen.length / 3)), reach = Math.ceil(radius);
  for (let i = 0; i < screen.length; i += 3) {
    const [x, y, light] = [Math.round(screen[i]), Math.round(screen[i + 1]), 0.75 + (0.45 * screen[i + 2]) / size];
    for (let row = Math.max(0, y - reach); row <= Math.min(size - 1, y + reach); row++) {
      for (let column = Math.max(0, x - reach); column <= Math.min(size - 1, x + reach); column++) {
        if (Math.hypot(column - x, row - y) <= radius) paint(column, row, screen[i + 2], moved ? moved[i / 3] : 0, light);
      }
    }
  }
}

function draw(canvas, turn, tilt) {
  const { vertices, faces, moved } = canvas.dataset;
  canvas.arrays ??= [decode(vertices, Int16Array), decode(faces, Uint16Array), decode(moved, Uint8Array)];
  const size = (canvas.width = canvas.height = Math.max(64, Math.min(720, Math.round(2 * canvas.clientWidth))));
  const image = new ImageData(size, size), nearest = new Float32Array(size * size).fill(-Infinity);
  const paint = (column, row, depth, level, light) => {
    const pixel = row * size + column;
    if (depth <= nearest[pixel]) return;
    nearest[pixel] = depth;
    const colour = COLOURS[Math.min(255, Math.max(0, level | 0))];
    for (let i = 0; i < 3; i++) image.data[4 * pixel + i] = colour[i] * light;
    image.data[4 * pixel + 3] = 255;
  };
  const screen = project(canvas.arrays[0], size, turn, tilt);
  if (faces) drawFaces(screen, canvas.arrays[1], canvas.arrays[2], size, paint);
  else drawPoints(screen, canvas.arrays[2], size, paint);
  canvas.getContext("2d").putImageData(image, 0, 0);
}

// The views of one object turn together, and all but the first few are drawn when they come into sight.
for (const [index, views] of document.querySelectorAll(".views").entries()) {
  let [turn, tilt, waiting] = [0.6, 0.4, false];
  const redraw = () => {
    waiting = false;
    views.querySelectorAll("canvas").forEach((canvas) => draw(canvas, turn, tilt));
  };
  const sight = new IntersectionObserver((entries) => {
    if (entries.some((entry) => entry.isIntersecting)) { redraw(); sight.disconnect(); }
  }, { rootMargin: "400px" });
  if (index < 12) redraw();
  else sight.observe(views);
  views.onpointerdown = (event) => views.setPointerCapture(event.pointerId);
  views.onpointermove = (event) => {
    if (!event.buttons) return;
    turn += event.movementX / 80;
    tilt = Math.max(-1.57, Math.min(1.57, tilt + event.movementY / 80));
    if (!waiting) waiting = Boolean(requestAnimationFrame(redraw));
  };
}
