/** Keywords whose code in Ajv gives wrong answers, put right through its keyword interface. */
import { _, type Ajv, type CodeKeywordDefinition, type KeywordCxt, Name } from "ajv/draft-07";

/** Whether their subschemas count, for unevaluatedProperties and unevaluatedItems, varies. */
const CONDITIONAL = ["anyOf", "oneOf", "if", "dependentSchemas", "dependencies"];

export function mendKeywords(ajv: Ajv): void {
  ajv.removeKeyword("multipleOf").addKeyword({
    keyword: "multipleOf",
    type: "number",
    errors: false,
    error: { message: ({ schema }) => `must be a multiple of ${schema}` },
    validate: (step: number, value: number) => isMultipleOf(value, step),
  });
  if (!ajv.opts.unevaluated) return;

  const definition = (name: string) => ajv.getKeyword(name) as CodeKeywordDefinition;
  const runFirst = (name: string, step: (cxt: KeywordCxt) => void): void => {
    const { code } = definition(name);
    definition(name).code = (cxt, type) => {
      step(cxt);
      code(cxt, type);
    };
  };
  definition("if").code = ifThenElse;
  // Ajv would declare its list of evaluated members inside the first branch. Where that failed,
  // the members of a $ref beside an anyOf would count as unevaluated.
  for (const name of CONDITIONAL) {
    runFirst(name, (cxt) => cxt.mergeEvaluated({ ...cxt.it, props: {}, items: 0 }, Name));
  }
  // Ajv notes "all items" as true, and would then compare that with a length, as 1.
  runFirst("unevaluatedItems", ({ gen, it: { items } }) => {
    if (items instanceof Name) gen.assign(items, _`${items} === true ? Infinity : ${items}`);
  });
}

/** Ajv's own counts the members of an `if` that failed as evaluated, and skips a lone `if`. */
function ifThenElse(cxt: KeywordCxt): void {
  const { gen, parentSchema } = cxt;
  const holds = gen.name("holds");
  const quietly = { compositeRule: true, createErrors: false, allErrors: false } as const;
  cxt.mergeValidEvaluated(cxt.subschema({ keyword: "if", ...quietly }, holds), holds);
  cxt.reset();
  const valid = gen.let("valid", true);
  const branch = (keyword: string) => (): void => {
    if (parentSchema[keyword] === undefined) return;
    const fits = gen.name("fits");
    cxt.mergeValidEvaluated(cxt.subschema({ keyword }, fits), fits);
    gen.assign(valid, fits);
  };
  gen.if(holds, branch("then"), branch("else"));
  cxt.setParams({ ifClause: _`(${holds} ? "then" : "else")` });
  cxt.pass(valid, () => cxt.error(true));
}

/** In decimal: as doubles, 19.99 / 0.01 is 1998.9999999999998. */
function isMultipleOf(value: number, step: number): boolean {
  if (Number.isSafeInteger(value) && Number.isSafeInteger(step)) return value % step === 0;
  if (!Number.isFinite(value)) return false;
  const [dividend, divisor] = [decimal(value), decimal(step)];
  const least = Math.min(dividend.exponent, divisor.exponent);
  const whole = ({ digits, exponent }: Decimal): bigint => digits * 10n ** BigInt(exponent - least);
  return whole(dividend) % whole(divisor) === 0n;
}

interface Decimal {
  digits: bigint;
  exponent: number;
}

function decimal(value: number): Decimal {
  const [whole, fraction = "", exponent] = /^(-?\d)(?:\.(\d+))?e(.*)/.exec(value.toExponential())!
    .slice(1);
  return { digits: BigInt(whole + fraction), exponent: Number(exponent) - fraction.length };
}

/** Unicode mode refuses `[\w-.]` and `\_`, which are common and mean the same without it. */
export function toRegExp(pattern: string, flags: string): RegExp {
  try {
    return new RegExp(pattern, flags);
  } catch (error) {
    // Without it, `\p{L}` or Python's `\Z` would quietly stand for letters.
    if (/\\(?:[^\W\d_bBdDfnrsStvwWxu]|u\{)/.test(pattern.replaceAll("\\\\", ""))) throw error;
    return new RegExp(pattern);
  }
}
