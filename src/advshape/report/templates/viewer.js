// Draws each canvas's mesh or points with a depth buffer, so that the page needs no WebGL and no library.
const pack = JSON.parse(document.getElementById("pack").textContent);
const COLOURS = Array.from({ length: 256 }, (_, level) => {
  const upper = Math.max(1, pack.stops.findIndex(([at]) => 255 * at >= level));
  const [[from, a], [to, b]] = pack.stops.slice(upper - 1);
  return a.map((channel, i) => channel + ((b[i] - channel) * (level / 255 - from)) / (to - from));
});
const DROPPED = COLOURS.push([30, 130, 235]) - 1;
const START = { turn: -0.6, tilt: 0.38, zoom: 1, x: 0, y: 0 };
const KEYS = { ArrowLeft: "left", ArrowRight: "right", ArrowUp: "up", ArrowDown: "down", "+": "in", "=": "in", "-": "out", 0: "reset" };
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

// The block is laid out by report/packing.py.
const blocks = [];
const unpacked = (async () => {
  const text = atob(pack.block), bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const whole = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
  let start = 0;
  for (const [vertices, faces, dropped, moved] of pack.sizes) {
    blocks.push(new Uint8Array(whole, start, 6 * (vertices + faces + dropped) + moved));
    start += blocks.at(-1).length;
  }
})();

function shapeOf(number) {
  const bytes = blocks[number];
  let start = 0;
  const [vertices, faces, dropped] = [Int16Array, Uint16Array, Int16Array].map((Type, part) => {
    const count = pack.sizes[number][part], rows = new Type(3 * count);
    for (let column = 0; column < 3; column++) {
      for (let row = 0, sum = 0, at = start + column * count; row < count; row++, at++) {
        rows[3 * row + column] = sum += bytes[at] + 256 * bytes[at + 3 * count] - 128;
      }
    }
    start += 6 * count;
    return rows;
  });
  return { vertices, faces, dropped, moved: bytes.subarray(start) };
}

// A ball around all the shapes, so that no far-moved point falls outside the picture.
function ballAround(shapes) {
  const parts = shapes.flatMap((shape) => [shape.vertices, shape.dropped]);
  const low = [Infinity, Infinity, Infinity], high = low.map((each) => -each);
  for (const part of parts) {
    part.forEach((value, i) => { low[i % 3] = Math.min(low[i % 3], value); high[i % 3] = Math.max(high[i % 3], value); });
  }
  const centre = low.map((value, axis) => (value + high[axis]) / 2);
  let radius = 1;
  for (const part of parts) {
    for (let i = 0; i < part.length; i += 3) radius = Math.max(radius, Math.hypot(part[i] - centre[0], part[i + 1] - centre[1], part[i + 2] - centre[2]));
  }
  return { centre, radius };
}

function project(vertices, size, { centre, radius }, pose) {
  const screen = new Float32Array(vertices.length), scale = (0.48 * size * pose.zoom) / radius;
  const [c, s, ct, st] = [Math.cos(pose.turn), Math.sin(pose.turn), Math.cos(pose.tilt), Math.sin(pose.tilt)];
  for (let i = 0; i < vertices.length; i += 3) {
    const x = vertices[i] - centre[0], y = vertices[i + 1] - centre[1], z = vertices[i + 2] - centre[2], away = s * x + c * y;
    screen[i] = size * (0.5 + pose.zoom * pose.x) + scale * (c * x - s * y);
    screen[i + 1] = size * (0.5 + pose.zoom * pose.y) - scale * (ct * z + st * away);
    screen[i + 2] = scale * (st * z - ct * away);
  }
  return screen;
}

// The lights of report/rendering.py, for a unit normal that points right, down and toward the eye.
const lit = (x, y, z) => 0.44 + 0.56 * Math.max(0, 0.58 * z - 0.5 * x - 0.65 * y) + 0.17 * Math.max(0, 0.85 * x - 0.05 * y + 0.53 * z) + 0.06 * z;

function drawFaces(screen, faces, levelOf, size, paint) {
  for (let f = 0; f < faces.length; f += 3) {
    const a = 3 * faces[f], b = 3 * faces[f + 1], c = 3 * faces[f + 2];
    const x = screen[a], y = screen[a + 1], z = screen[a + 2];
    const ux = screen[b] - x, uy = screen[b + 1] - y, uz = screen[b + 2] - z;
    const vx = screen[c] - x, vy = screen[c + 1] - y, vz = screen[c + 2] - z;
    const nx = uy * vz - uz * vy, ny = uz * vx - ux * vz, area = ux * vy - uy * vx;
    if (!area) continue;
    const length = Math.sign(area) * Math.sqrt(nx * nx + ny * ny + area * area), light = lit(nx / length, ny / length, area / length);
    const ma = levelOf(a / 3), mb = levelOf(b / 3), mc = levelOf(c / 3);
    const right = Math.min(size - 1, x + Math.max(0, ux, vx)), bottom = Math.min(size - 1, y + Math.max(0, uy, vy));
    for (let row = Math.max(0, Math.ceil(y + Math.min(0, uy, vy))); row <= bottom; row++) {
      for (let column = Math.max(0, Math.ceil(x + Math.min(0, ux, vx))); column <= right; column++) {
        const u = ((column - x) * vy - (row - y) * vx) / area, v = (ux * (row - y) - uy * (column - x)) / area;
        if (u < -1e-4 || v < -1e-4 || u + v > 1.0001) continue;
        paint(column, row, z + u * uz + v * vz, Math.min(255, ma + u * (mb - ma) + v * (mc - ma)), light);
      }
    }
  }
}

function drawPoints(screen, radius, levelOf, size, paint, zoom) {
  for (let i = 0; i < screen.length; i += 3) {
    const x = screen[i], y = screen[i + 1], z = screen[i + 2], nearness = 0.92 + (0.4 * z) / (size * zoom);
    for (let row = Math.max(0, Math.ceil(y - radius)); row <= Math.min(size - 1, y + radius); row++) {
      for (let column = Math.max(0, Math.ceil(x - radius)); column <= Math.min(size - 1, x + radius); column++) {
        const across = (column - x) / radius, down = (row - y) / radius, toward = Math.sqrt(1 - across * across - down * down);
        if (toward >= 0) paint(column, row, z + radius * toward, levelOf(i / 3), nearness * lit(across, down, toward));
      }
    }
  }
}

function drawShape(canvas, shape, size, ball, pose, isColoured) {
  const image = new ImageData(size, size), pixels = image.data, nearest = new Float32Array(size * size).fill(-Infinity);
  const paint = (column, row, depth, level, light) => {
    const pixel = row * size + column, colour = COLOURS[level > 0 ? level | 0 : 0];
    if (depth <= nearest[pixel]) return;
    nearest[pixel] = depth;
    for (let i = 0; i < 3; i++) pixels[4 * pixel + i] = colour[i] * light;
    pixels[4 * pixel + 3] = 255;
  };
  const levelOf = isColoured && shape.moved.length ? (vertex) => shape.moved[vertex] : () => 0;
  const screen = project(shape.vertices, size, ball, pose);
  const radius = Math.max(1.2, size * Math.sqrt(pose.zoom) * Math.min(0.012, 0.45 / Math.sqrt(screen.length / 3)));
  if (shape.faces.length) drawFaces(screen, shape.faces, levelOf, size, paint);
  else drawPoints(screen, radius, levelOf, size, paint, pose.zoom);
  if (isColoured) drawPoints(project(shape.dropped, size, ball, pose), radius, () => DROPPED, size, paint, pose.zoom);
  canvas.width = canvas.height = size;
  canvas.getContext("2d").putImageData(image, 0, 0);
}

// The views of one object, which turn and zoom together. They are drawn when they come into sight.
class Viewer {
  pose = { ...START };
  isColoured = true;
  pointers = new Map();

  constructor(views) {
    Object.assign(this, { views, canvases: [...views.querySelectorAll("canvas")] });
    views.viewer = this;
    this.sight = new IntersectionObserver((seen) => seen.at(-1).isIntersecting && this.draw(), { rootMargin: "300px" });
    this.sight.observe(views);
    this.resizing = new ResizeObserver(() => this.drawn && this.draw());
    this.resizing.observe(views);
    views.onpointerdown = (event) => { views.setPointerCapture(event.pointerId); this.pointers.set(event.pointerId, event); };
    views.onpointerup = views.onpointercancel = (event) => this.pointers.delete(event.pointerId);
    views.onpointermove = (event) => this.drag(event);
    // The wheel scrolls the page, unless the views have been chosen. A touchpad's pinch comes as a wheel with Ctrl.
    views.addEventListener("wheel", (event) => {
      if (!event.ctrlKey && document.activeElement !== views) return;
      event.preventDefault();
      this.move(0, 0, false, Math.exp(-clamp(event.deltaY, -25, 25) / 120));
    }, { passive: false });
    views.onkeydown = (event) => {
      if (!KEYS[event.key] || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      this.act(KEYS[event.key], event.shiftKey);
    };
    for (const button of views.nextElementSibling.children) button.onclick = () => this.act(button.dataset.does, false, button);
  }

  stop() {
    this.sight.disconnect();
    this.resizing.disconnect();
  }

  act(action, slides, button) {
    const steps = { left: [-1, 0], right: [1, 0], up: [0, -1], down: [0, 1] }[action] ?? [0, 0];
    if (action === "save") return this.save();
    if (action === "reset") this.pose = { ...START };
    if (action === "colour") button.setAttribute("aria-pressed", (this.isColoured = !this.isColoured));
    this.move(0.07 * steps[0], 0.07 * steps[1], slides, { in: 1.3, out: 1 / 1.3 }[action] ?? 1);
  }

  drag(event) {
    const last = this.pointers.get(event.pointerId), width = this.canvases[0].clientWidth;
    if (!last) return;
    this.pointers.set(event.pointerId, event);
    const [across, down] = [(event.clientX - last.clientX) / width, (event.clientY - last.clientY) / width];
    const other = [...this.pointers.values()].find((each) => each !== event);
    const gap = (from) => Math.max(1, Math.hypot(from.clientX - other.clientX, from.clientY - other.clientY));
    if (other) this.move(across / 2, down / 2, true, gap(event) / gap(last));
    else this.move(across, down, event.shiftKey, 1);
  }

  // Steps are in widths of a view. It is drawn coarsely while it moves.
  move(across, down, slides, zoom) {
    const pose = this.pose;
    pose.zoom = clamp(pose.zoom * zoom, 0.5, 12);
    if (slides) Object.assign(pose, { x: clamp(pose.x + across / pose.zoom, -0.5, 0.5), y: clamp(pose.y + down / pose.zoom, -0.5, 0.5) });
    else Object.assign(pose, { turn: pose.turn + 4 * across, tilt: clamp(pose.tilt + 4 * down, -1.57, 1.57) });
    cancelAnimationFrame(this.frame);
    clearTimeout(this.rest);
    this.frame = requestAnimationFrame(() => {
      this.draw(1);
      this.rest = setTimeout(() => this.draw(), 150);
    });
  }

  draw(fineness = 2) {
    const size = clamp(Math.round(fineness * this.canvases[0].clientWidth), 64, 900);
    const wanted = JSON.stringify([size, this.pose, this.isColoured]);
    if (wanted === this.drawn) return;
    this.shapes ??= this.canvases.map((canvas) => shapeOf(canvas.dataset.view));
    this.ball ??= ballAround(this.shapes);
    this.canvases.forEach((canvas, i) => drawShape(canvas, this.shapes[i], size, this.ball, this.pose, this.isColoured));
    this.drawn = wanted;
  }

  save() {
    this.draw();
    const size = this.canvases[0].width, name = this.views.parentNode.querySelector("h3") ?? document.querySelector("h1");
    const sheet = Object.assign(document.createElement("canvas"), { width: size * this.canvases.length, height: size });
    this.canvases.forEach((canvas, i) => sheet.getContext("2d").drawImage(canvas, i * size, 0));
    Object.assign(document.createElement("a"), { href: sheet.toDataURL(), download: `${name.textContent}.png` }).click();
  }
}
