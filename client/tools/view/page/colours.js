// The colour map: a spiral through Oklab from near black by violet and orange to pale yellow.
// Lightness rises evenly, so equal steps in level look equal, in grey and to the colour-blind too.

const LIGHTNESS = [0.1, 0.98];
const HUE_DEGREES = [265, 465];
const CHROMA_AT_ENDS = 0.03;
const CHROMA_SWELL = 0.15;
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

function colour(share) {
  const along = ([from, to]) => from + share * (to - from);
  const hue = (along(HUE_DEGREES) * Math.PI) / 180;
  let chroma = CHROMA_AT_ENDS + CHROMA_SWELL * Math.sin(Math.PI * share);
  for (; ; chroma *= INTO_GAMUT) {
    const rgb = linearRgb(along(LIGHTNESS), chroma, hue);
    if (rgb.every((part) => part >= 0 && part <= 1))
      return [...rgb.map((part) => 255 * srgb(part)), 255];
  }
}

export const TOP_SHADE = 255;

// A pixel of an ImageData for each shade.
export const PIXELS = new Uint32Array(
  new Uint8ClampedArray(
    Array.from({ length: TOP_SHADE + 1 }, (_, shade) => colour(shade / TOP_SHADE)).flat(),
  ).buffer,
);

const style = getComputedStyle(document.documentElement);
const NAMES = ["page", "rule", "text", "quiet", "line", "second", "spread", "bad"];

export const THEME = Object.fromEntries(
  NAMES.map((name) => [name, style.getPropertyValue(`--${name}`)]),
);
