/** A number holds any decimal with this many significant digits. */
const ALWAYS_HELD = 15;
/** This many digits tell any two numbers apart. */
const ENOUGH = 17;

const DECIMAL = /^-?\d+(\.\d+(e[+-]?\d+)?|e[+-]?\d+)$/i;

function significantDigits(numeral: string): string {
  const digits = numeral.replace(/e.*|\D/gi, '');
  let end = digits.length;
  while (digits[end - 1] === '0') end--;
  return digits.slice(0, end).replace(/^0+/, '');
}

/**
 * Whether this is the text of a decimal that would lose digits as a number, as 1.234567890123456789 would.
 * 0.10000000000000001 and 0.1000000000000000055 lose none: they are how C and PHP print the number 0.1.
 */
export function isLongDecimal(value: unknown): value is string {
  if (typeof value !== 'string' || !DECIMAL.test(value)) return false;
  const digits = significantDigits(value);
  const number = Number(value);
  if (number === 0 || !Number.isFinite(number)) return digits !== '';
  if (digits.length <= ALWAYS_HELD || digits === significantDigits(String(number))) return false;
  const printed = (length: number) => significantDigits(number.toExponential(Math.min(length - 1, 100)));
  const isCutShort = digits.length > ENOUGH && printed(Infinity).startsWith(digits);
  return !isCutShort && digits !== printed(digits.length);
}

/** Below this, a decimal's 16th digit is at least 11 places after the point, far finer than a price. */
const SMALL = 1e5;

/** Whether this decimal is written as a number's full precision is, like a coordinate. Its last digit is only noise. */
export function isMeasure(decimal: string): boolean {
  const { length } = significantDigits(decimal);
  const size = Math.abs(Number(decimal));
  return length > ALWAYS_HELD && length <= ENOUGH && size > 0 && size < SMALL;
}
