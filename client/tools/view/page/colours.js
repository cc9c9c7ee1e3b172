// The palettes. That in colour is a spiral through Oklab from near black by violet and orange to
// pale yellow. Lightness rises evenly, so equal steps in level look equal, to the colour-blind too.

const LIGHTNESS = [0.1, 0.98];
const HUE_DEGREES = [265, 465];
const CHROMA_AT_ENDS = 0.03;
const CHROMA_SWELL = 0.15;
const PHASE = { lightness: [0.15, 0.93], hues: [255, 40], chroma: 0.19 };
const SIGNED = { lightness: [0.15, 0.8], chroma: 0.19 };
const INTO_GAMUT = 0.97;

function linearRgb(lightness, chroma, hue) {
  const [a, b] = [chroma * Math.cos(hue), chroma * Math.sin(hue)];
  const l = (lightness + 0.3963377774 * a + 0.2158037573 * b) ** 3;
  const m = (lightness - 0.1055613458 * a - 0.0638541728 * b) ** 3;
  const s = (lightness - 0.0894841775 * a - 1.291485548 * b) ** 3;
  return [
    4.0767416621 * l - 3.3077115913 * m + 0.2309699292 * s,
    -1.2684380046 * l + 2.6097574011 * m - 0.3413193965 * s,
    -0.0041960863 * l - 0.7034186147 * m + 1.707614701 * s,
  ];
}

const srgb = (linear) =>
  linear < 0.0031308 ? 12.92 * linear : 1.055 * linear ** (1 / 2.4) - 0.055;

function inGamut(lightness, chroma, degrees) {
  for (; ; chroma *= INTO_GAMUT) {
    const rgb = linearRgb(lightness, chroma, (degrees * Math.PI) / 180);
    if (rgb.every((part) => part >= 0 && part <= 1)) return rgb.map((part) => 255 * srgb(part));
  }
}

const along = ([from, to], share) => from + share * (to - from);

function colour(share) {
  const chroma = CHROMA_AT_ENDS + CHROMA_SWELL * Math.sin(Math.PI * share);
  return inGamut(along(LIGHTNESS, share), chroma, along(HUE_DEGREES, share));
}

// Dark at 0, blue below and red above, and the same white at both ends, where a phase wraps.
function phase(share) {
  const size = Math.abs(2 * share - 1);
  const chroma = PHASE.chroma * Math.sin(Math.PI * size);
  return inGamut(along(PHASE.lightness, size), chroma, PHASE.hues[+(share > 0.5)]);
}

// The same, but its ends are blue and red.
function signed(share) {
  const size = Math.abs(2 * share - 1);
  const chroma = SIGNED.chroma * Math.sqrt(size);
  return inGamut(along(SIGNED.lightness, size), chroma, PHASE.hues[+(share > 0.5)]);
}

export const TOP_SHADE = 255;

// A pixel of an ImageData for each shade.
function palette(rgbOf) {
  const pixels = Array.from({ length: TOP_SHADE + 1 }, (_, i) => [...rgbOf(i / TOP_SHADE), 255]);
  return new Uint32Array(new Uint8ClampedArray(pixels.flat()).buffer);
}

export const PALETTES = {
  colour: palette(colour),
  grey: palette((share) => Array(3).fill(255 * share)),
  phase: palette(phase),
  signed: palette(signed),
};

export const cssColour = (pixel) => `rgb(${new Uint8Array(Uint32Array.of(pixel).buffer, 0, 3)})`;

const style = getComputedStyle(document.documentElement);
const NAMES = "page raised rule text quiet line second spread good bad".split(" ");

export const THEME = Object.fromEntries(
  NAMES.map((name) => [name, style.getPropertyValue(`--${name}`)]),
);
