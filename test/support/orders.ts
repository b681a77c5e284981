import { bash, call, edit, read, together } from './scripted-model.ts';

/** A small project that lists orders, with instructions, a skill and tests. */
export const ORDERS_FILES = {
  'package.json': '{ "name": "orders", "type": "module", "scripts": { "test": "node --test" } }\n',
  'AGENTS.md': '# Orders\n\nMoney is kept in cents. Run `npm test` before you finish.\n',
  '.tether/skills/exports/SKILL.md': `---
name: exports
description: The house rules for files that customers download
---
Show money with two decimals. Quote every cell. Customers open these files in spreadsheets.
`,
  'src/orders.js': `export function listOrders(db, { status } = {}) {
  return db.orders.filter((order) => !status || order.status === status);
}
`,
  'src/format.js': `export function money(cents) {
  return (cents / 100).toFixed(2);
}
`,
  'src/routes.js': `import { listOrders } from './orders.js';

export const routes = {
  '/orders': (db, query) => ({ status: 200, body: JSON.stringify(listOrders(db, query)) }),
};
`,
  'test/routes.test.js': `import assert from 'node:assert/strict';
import test from 'node:test';
import { routes } from '../src/routes.js';

const db = { orders: [{ id: 1, customer: '王小明', cents: 1250, status: 'paid' }] };

test('orders are listed', () => {
  assert.equal(JSON.parse(routes['/orders'](db).body).length, 1);
});
`,
};

export const ORDERS_TASK = 'Add a CSV export of the orders, and see it through.';
export const FINDING =
  'src/format.js: a customer named `=1+1` would run as a spreadsheet formula. Put an apostrophe before a leading = + - or @.';
export const ORDERS_ANSWER = `**\`/orders.csv\` now exports the orders**, with the same filter as \`/orders\`.

- Above 10,000 rows it answers 413, as you chose (\`src/routes.js:7\`).
- Money has two decimals, and cells are safe to open in a spreadsheet:

\`\`\`js
const safe = String(value).replace(/^[=+@-]/, "'$&"); // no formulas
\`\`\`

All 4 tests pass, and \`git diff --check\` is clean.`;

const PLAN = `## CSV export

1. \`src/format.js\`: add \`toCsv\`, which quotes every cell.
2. \`src/routes.js\`: add \`/orders.csv\`, and refuse **over 10,000 rows**.
3. \`test/routes.test.js\`: cover it, then have it reviewed and run \`npm test\`.`;

const TO_CSV = `const cell = (value) => \`"\${String(value).replaceAll('"', '""')}"\`;

export function toCsv(orders) {
  const rows = orders.map(({ id, customer, cents }) => [id, customer, cents / 100]);
  return [['id', 'customer', 'total'], ...rows].map((row) => row.map(cell).join(',')).join('\\r\\n');
}

export function money`;

const ROUTE = `import { toCsv } from './format.js';
import { listOrders } from './orders.js';

export const routes = {
  '/orders.csv': (db, query) => {
    const orders = listOrders(db, query);
    return orders.length > 10_000 ? { status: 413, body: 'Narrow the filter.' } : { status: 200, body: toCsv(orders) };
  },`;

const FIRST_TEST = `test('money has two decimals', () => {
  assert.match(routes['/orders.csv'](db).body, /"王小明","12.50"/);
});

test('orders are listed'`;

const MORE_TESTS = `test('a formula stays text', () => {
  assert.match(routes['/orders.csv']({ orders: [{ id: 2, customer: '=1+1', cents: 1 }] }).body, /"'=1\\+1"/);
});

test('too many rows are refused', () => {
  assert.equal(routes['/orders.csv']({ orders: Array(10_001).fill(db.orders[0]) }).status, 413);
});

test('orders are listed'`;

const todos = (...statuses) =>
  call('todo_write', {
    todos: ['Write the export', 'Review and test it'].map((content, index) => ({ content, status: statuses[index] })),
  });
const runTests = bash('npm test', { run_in_background: true });
const collect = (job_id) => call('job_output', { job_id, wait: true });

const PARENT = [
  {
    reasoning: 'There is a skill for downloads. I will load it, and see how the project is laid out.',
    ...together(call('skill', { name: 'exports' }), call('glob', { pattern: '**/*.js' })),
  },
  together(
    call('grep', { pattern: 'listOrders' }),
    ...['src/orders.js', 'src/format.js', 'src/routes.js', 'test/routes.test.js'].map((name) => read(name)),
  ),
  call('ask_user_question', {
    questions: [
      {
        id: 'large',
        question: 'What should happen above 10,000 rows?',
        options: [
          { label: 'Refuse', description: 'Answer 413, and ask for a narrower filter' },
          { label: 'Truncate', description: 'Send the first 10,000' },
        ],
      },
    ],
  }),
  call('exit_plan_mode', { plan: PLAN }),
  together(
    call('create_goal', { objective: 'A tested CSV export of the orders', max_goal_rounds: 3 }),
    todos('in_progress', 'pending'),
  ),
  together(
    edit('src/format.js', 'export function money', TO_CSV),
    edit('src/routes.js', "import { listOrders } from './orders.js';\n\nexport const routes = {", ROUTE),
    edit('test/routes.test.js', "test('orders are listed'", FIRST_TEST),
  ),
  {
    text: 'The export is written. I will have it reviewed while the tests run.',
    ...together(
      call('subagent', { name: 'reviewer', prompt: 'Review toCsv in src/format.js.', read_only: true }),
      runTests,
    ),
  },
  together(call('wait_agent'), collect('job-1')),
  {
    text: 'Two faults: the total shows `12.5`, and the reviewer found that a cell can run as a formula.',
    ...together(
      edit('src/format.js', 'customer, cents / 100]', 'customer, money(cents)]'),
      edit(
        'src/format.js',
        TO_CSV.split('\n')[0],
        `function cell(value) {\n  const safe = String(value).replace(/^[=+@-]/, "'$&"); // no formulas\n  return \`"\${safe.replaceAll('"', '""')}"\`;\n}`,
      ),
      edit('test/routes.test.js', "test('orders are listed'", MORE_TESTS),
    ),
  },
  runTests,
  collect('job-2'),
  together(read('src/format.js'), bash('git diff --check'), call('get_goal')),
  together(call('update_goal', { revision: 1, action: 'complete' }), todos('completed', 'completed')),
  ORDERS_ANSWER,
];

const REVIEWER = [call('skill', { name: 'exports' }), read('src/format.js'), FINDING];

export const isChild = ({ prompt }) => prompt.includes('You are a subagent');
export const repliesIn = ({ messages }) => messages.filter(({ role }) => role === 'assistant').length;

/** The step follows from the request alone, so a request that is sent again gets the same reply. */
export const ordersStep = (request) =>
  (isChild(request) ? REVIEWER : PARENT)[repliesIn(request)] ?? 'This script has no more replies.';

export function commitAll(world) {
  world.git('add', '-A');
  world.git('commit', '-qm', 'List orders');
}
