// Whether a program written against one JSON Schema keeps working with another.

const UPPER = ['maximum', 'exclusiveMaximum', 'maxLength', 'maxItems'];
const LOWER = ['minimum', 'exclusiveMinimum', 'minLength', 'minItems'];

/** What breaks. `flow` is 'in' for what users send, which may only widen, and 'out' for what they get. */
export function breaks(before, after, flow, at, definitions = [{}, {}]) {
  const [old, now] = [before, after].map((schema, side) =>
    schema?.$ref ? definitions[side][schema.$ref.split('/').at(-1)] : schema,
  );
  if (typeof old !== 'object') return [];
  if (!now) return [`${at} is gone`];
  const within = (a, b, name) => breaks(a, b, flow, `${at}${name}`, definitions);
  const options = (schema) => schema.oneOf ?? schema.anyOf;
  if (options(old) || options(now)) {
    const [olds, nows] = [old, now].map((schema) => options(schema) ?? [schema]);
    const lost = olds.flatMap(
      (option, index) => nows.map((each) => within(option, each, `|${index}`)).sort((a, b) => a.length - b.length)[0],
    );
    return flow === 'out' && !options(old) ? [...lost, `${at} has new forms`] : lost;
  }
  const missing = (from, to) => (from ?? []).filter((value) => !to?.includes(value));
  const found = [
    ...['type', 'const'].map((key) => String(old[key]) !== String(now[key]) && `has another ${key}`),
    ...missing(old.examples, now.examples).map((value) => `lost the value ${value}`),
    ...(flow === 'in'
      ? [
          ...missing(now.required, old.required).map((name) => `now needs ${name}`),
          now.enum && (!old.enum || missing(old.enum, now.enum).length > 0) && 'takes fewer values',
          now.pattern && now.pattern !== old.pattern && 'has another pattern',
          now.additionalProperties === false && old.additionalProperties !== false && 'refuses unknown fields',
          ...UPPER.map((key) => now[key] < (old[key] ?? Infinity) && `has a lower ${key}`),
          ...LOWER.map((key) => now[key] > (old[key] ?? -Infinity) && `has a higher ${key}`),
        ]
      : [
          ...missing(old.required, now.required).map((name) => `may lack ${name}`),
          old.enum && (!now.enum || missing(now.enum, old.enum).length > 0) && 'has new values in a closed list',
        ]),
  ];
  return [
    ...found.filter(Boolean).map((text) => `${at} ${text}`),
    ...Object.entries(old.properties ?? {}).flatMap(([name, field]) =>
      within(field, now.properties?.[name], `.${name}`),
    ),
    ...within(old.items, now.items, '[]'),
    ...within(old.additionalProperties, now.additionalProperties, '.*'),
  ];
}

const FLOWS = {
  methods: { params: 'in', result: 'out' },
  notifications: { params: 'out' },
  editorNotifications: { params: 'in' },
  editorRequests: { params: 'out', result: 'in' },
};

export function protocolBreaks(old, now) {
  return Object.entries(FLOWS).flatMap(([group, flows]) =>
    Object.entries(old[group]).flatMap(([name, parts]) =>
      Object.entries(flows).flatMap(([part, flow]) =>
        breaks(parts[part], now[group][name]?.[part], flow, `${name} ${part}`, [old.$defs, now.$defs]),
      ),
    ),
  );
}
