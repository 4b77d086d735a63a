// What tells a reader where the map is: a street map, the public layers, lines of longitude and latitude, and a scale.
const PUBLIC_COLOURS = ["#56626e", "#b08a5a", "#9aa7b3", "#a58bb5"], TILE_PX = 256, MAX_TILE_ZOOM = 18;
const streets = data.streets?.[/^https?:/.test(self.origin) ? "served" : "local"], tiles = new Map();

const publicPaths = data.public.map(({ xy, pathSizes }) => {
  const path = new Path2D();
  trace(unpack(xy, Int32Array), pathSizes, () => path);
  return path;
});

// Nothing else in the page asks for anything over the network.
function paintStreets(pen, sight, onLoad, onError) {
  const worldSteps = xAt(180) - xAt(-180), top = worldSteps / 2 - data.origin[1] / data.step;
  const z = clamp(Math.round(Math.log2((worldSteps * sight.scale) / TILE_PX)), 0, MAX_TILE_ZOOM);
  const across = 2 ** z, side = worldSteps / across, sidePx = side * sight.scale + 0.5;
  pen.globalAlpha = 0.6;
  for (let column = Math.floor((sight.left - xAt(-180)) / side); xAt(-180) + column * side < sight.right; column++) {
    for (let y = Math.max(0, Math.floor((top - sight.top) / side)); y < across && top - y * side > sight.bottom; y++) {
      const x = ((column % across) + across) % across;
      const src = streets.host + streets.path.replace(/\{(.)\}/g, (_, key) => ({ x, y, z })[key]);
      if (!tiles.has(src)) tiles.set(src, Object.assign(new Image(), { onload: onLoad, onerror: onError, src }));
      const tile = tiles.get(src), left = sight.px(xAt(-180) + column * side);
      if (tile.complete && tile.naturalWidth) pen.drawImage(tile, left, sight.py(top - y * side), sidePx, sidePx);
    }
  }
  pen.globalAlpha = 1;
}

function paintPublicLayers(pen, sight) {
  onGrid(pen, sight, () => publicPaths.forEach((path, index) => {
    pen.strokeStyle = PUBLIC_COLOURS[index % PUBLIC_COLOURS.length];
    pen.lineWidth = clamp(0.7 * sight.zoom ** 0.4, index ? 0 : 1, 2) / sight.scale;
    pen.stroke(path);
  }));
}

function label(pen, text, x, y, colour = "#56626e") {
  Object.assign(pen, { font: "11px sans-serif", strokeStyle: "#fbfcfd", lineWidth: 3, fillStyle: colour });
  pen.strokeText(text, x, y);
  pen.fillText(text, x, y);
}

function paintGraticule(pen, sight) {
  const lines = (from, to, pixels, draw) => {
    const step = roundStep(((to - from) * 220) / pixels), decimals = Math.max(0, -Math.floor(Math.log10(step) + 1e-9));
    pen.fillStyle = "#17212b1a";
    for (let n = Math.ceil(from / step); n * step < to; n++) draw(n * step, decimals);
  };
  const texts = [];
  lines(lonAt(sight.left), lonAt(sight.right), sight.width, (lon, decimals) => {
    const x = sight.px(xAt(lon));
    pen.fillRect(x, 0, 1, sight.height);
    if (x < sight.width - 40) texts.push([degrees(lon, "EW", decimals), x + 4, 13]);
  });
  lines(latAt(sight.bottom), latAt(sight.top), sight.height, (lat, decimals) => {
    const y = sight.py(yAt(lat));
    pen.fillRect(0, y, sight.width, 1);
    if (y > 34 && y < sight.height - 40) texts.push([degrees(lat, "NS", decimals), 4, y - 4]);
  });
  for (const text of texts) label(pen, ...text);
}

const places = (data.places ?? []).map(({ lon, lat, side_m }) => {
  const y = yAt(lat);
  return { x: xAt(nearestLon(lon, lonAt(whole.x))), y, side: side_m / metresPerStep(y) };
});

function paintPlaces(pen, sight) {
  places.forEach(({ x, y, side }, index) => {
    const sidePx = Math.max(6, side * sight.scale), left = sight.px(x) - sidePx / 2, top = sight.py(y) - sidePx / 2;
    Object.assign(pen, { strokeStyle: "#c2310f", lineWidth: 1.5 }).strokeRect(left, top, sidePx, sidePx);
    label(pen, index + 1, left + sidePx + 3, top + 8, "#c2310f");
  });
}

function showScale(bar, sight) {
  const barM = roundStep(((sight.right - sight.left) / 4) * metresPerStep(view.y));
  bar.style.width = `${(100 * barM) / metresPerStep(view.y) / (sight.right - sight.left)}%`;
  bar.textContent = barM < 1000 ? `${+barM.toPrecision(1)} m` : `${barM / 1000} km`;
}
