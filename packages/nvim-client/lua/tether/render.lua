-- Items as lines. A line's first character gives it its colour, and `│` puts it in a fold.
local lines = require('tether.lines')

local LIVE_LINES = 5
local ASKED_LINES = 12

local M = {}

---@param text? string
---@return string
function M.one_line(text)
  return ((text or ''):gsub('%s*\n%s*', ' '))
end

--- The first sentence says what happened. The rest is advice for the model.
---@param text? string
---@return string
local function gist_of(text)
  local first = vim.trim(text or ''):match('^[^\n]*')
  return first:match('^(.-[.!?]) [A-Z`/]') or first
end

--- A command's output, without the notes in brackets that follow it for the model.
---@param text? string
---@return string[]
local function output_of(text)
  local at = ('\n' .. (text or '') .. '\n'):find('\n%[exit code %d+%]\n')
  return lines.split(at and text:sub(1, at - 1) or text)
end

---@param out string[]
---@param prefix string
---@param list string[]
---@return string[]
local function add(out, prefix, list)
  for _, line in ipairs(list) do
    out[#out + 1] = prefix .. line
  end
  return out
end

---@param diff string
---@return string[]
local function hunks(diff)
  return vim.list_slice(lines.split(diff), 3)
end

--- Such as `+2 -1`. The two lines that name each file are no changes.
---@param diff string
---@return string
local function counts_of(diff)
  local changes = ('\n' .. diff):gsub('\n%-%-%- [a/][^\n]*\n%+%+%+ [b/][^\n]*', '')
  return ('+%d -%d'):format(select(2, changes:gsub('\n%+', '')), select(2, changes:gsub('\n%-', '')))
end

---@type table<string, fun(item: tether.Item): string[]>
local KINDS = {}

function KINDS.user(item)
  local text = lines.split(item.text)
  if item.source ~= 'human' then
    local gist = gist_of(item.text)
    -- The job's own item shows what the user ran, and its output.
    if item.source == 'job' and gist == 'The user ran this themselves.' then
      return {}
    end
    return add({ '· ' .. gist }, '│ ', vim.list_slice(text, gist == text[1] and 2 or 1))
  end
  local out = add(add({ '' }, '❯ ', text), '· with ', vim.tbl_map(M.one_line, item.attachments or {}))
  return add(out, '', item.status == 'queued' and { '· queued: x withdraws it' } or { '' })
end

function KINDS.assistant(item)
  local out, text = {}, lines.split(item.text)
  if (item.reasoning or '') ~= '' then
    out = add(
      { item.status == 'running' and #text == 0 and '∴ Thinking…' or '∴ Thought' },
      '│ ',
      lines.split(item.reasoning)
    )
  end
  if #text == 0 then
    return out
  end
  for index, line in ipairs(text) do
    text[index] = vim.startswith(line, '│') and ' ' .. line or line
  end
  -- An open fence would colour all that follows.
  local _, fences = ('\n' .. item.text):gsub('\n%s*```', '')
  return add(add(out, '', text), '', fences % 2 == 1 and { '```', '' } or { '' })
end

function KINDS.tool(item)
  local title, text = M.one_line(item.title), lines.split(item.text)
  if item.status == 'pending' or item.status == 'running' then
    return add({ '○ ' .. title }, '┆ ', vim.list_slice(text, math.max(1, #text - LIVE_LINES + 1)))
  end
  local failed = item.status ~= 'completed' or (item.exitCode or 0) ~= 0
  local note, body = #text == 1 and #text[1] < 60 and text[1], text
  if item.name == 'todo_write' and not failed then
    return add({ '● Todos' }, '┃ ', text)
  elseif item.diff then
    body = hunks(item.diff)
    note = counts_of(item.diff)
    add(body, '', vim.list_slice(text, 2))
  elseif item.exitCode then
    note, body = 'exit ' .. item.exitCode, output_of(item.text)
  elseif failed and #text > 0 then
    note = item.status == 'denied' and 'denied' or gist_of(item.text)
    body = note == item.text and {} or text
  elseif note then
    body = {}
  end
  local out = add({ (failed and '✗ ' or '● ') .. title .. (note and '  · ' .. note or '') }, '│ ', body)
  return add(out, '│ ', { item.truncated and #body > 0 and '… K shows all of it' or nil })
end

function KINDS.approval(item)
  local title = M.one_line(item.title)
  if item.status ~= 'pending' then
    return add(
      { ('· %s: %s'):format(item.status, title) },
      '│ ',
      item.type == 'plan' and lines.split(item.text) or {}
    )
  end
  local body = item.diff and hunks(item.diff) or lines.split(item.text)
  if #body == 1 and vim.endswith(title, body[1]) then
    body = {}
  elseif not item.diff and body[1] and vim.startswith(title, '$ ') then
    title = 'Run a command'
  end
  local out = add({ '◆ ' .. title }, '┆ ', vim.list_slice(body, 1, ASKED_LINES))
  return add(out, '', { '◆ <CR> here, or :Tether approve, opens it' })
end

function KINDS.job(item)
  local status = item.exitCode and 'exit ' .. item.exitCode or item.status
  for index, port in ipairs(item.ports or {}) do
    status = ('%s%s localhost:%d'):format(status, index == 1 and ' at' or ',', port.hostPort)
  end
  local out = { ('· %s %s: %s'):format(item.id, status, M.one_line(item.title)) }
  add(out, '┃ ', item.byUser and lines.split(item.text) or {})
  return add(out, '┃ ', { item.byUser and item.truncated and '… <CR> shows all of it' or nil })
end

function KINDS.child(item)
  return { ('· child %s: %s'):format(M.one_line(item.title), item.status) }
end

function KINDS.notice(item)
  return add({}, item.level == 'info' and '· ' or '✗ ', lines.split(item.text))
end

function KINDS.turn(item)
  if item.status == 'running' then
    return {}
  end
  local added, removed, files = 0, 0, item.files or {}
  for _, file in ipairs(files) do
    added, removed = added + (file.added or 0), removed + (file.removed or 0)
  end
  local changes = #files > 0 and (' · %d file%s +%d -%d'):format(#files, #files == 1 and '' or 's', added, removed)
    or ''
  return add({ ('── turn %d %s%s'):format(item.turn, item.status, changes) }, '✗ ', lines.split(item.text))
end

---@param item tether.Item
---@return string[]
function M.item(item)
  return KINDS[item.kind] and KINDS[item.kind](item) or { '· ' .. M.one_line(item.title or item.text or item.kind) }
end

--- The goal, a workflow's phases and the todos, while any of it is left to do.
---@param state tether.State
---@return string[]
function M.plan(state)
  local out, left = {}, state.goal and state.goal.phase ~= 'complete'
  if left then
    out[1] = ('· goal, %s: %s'):format(state.goal.phase, M.one_line(state.goal.objective))
  end
  if state.workflow and state.workflow.status == 'running' then
    left = true
    out[#out + 1] = '· workflow ' .. M.one_line(state.workflow.name)
    for _, phase in ipairs(state.workflow.phases) do
      local results = phase.done + phase.failed
      local mark = results == phase.total and '· [x]' or '● [>]'
      local failures = phase.failed > 0 and (' (%d failed)'):format(phase.failed) or ''
      out[#out + 1] = ('%s %s %d/%d%s'):format(mark, M.one_line(phase.title), results, phase.total, failures)
    end
  end
  for _, todo in ipairs(state.todos or {}) do
    left = left or todo.status ~= 'completed'
    local mark = ({ completed = '· [x] ', in_progress = '● [>] ' })[todo.status] or '○ [ ] '
    out[#out + 1] = mark .. M.one_line(todo.content)
  end
  return left and add({ '' }, '', out) or {}
end

--- What a session is doing, for the line above its transcript.
---@param session tether.Session
---@return string
function M.bar(session)
  local state = session.state
  local parts = { session.link.connected and state.status or 'not connected' }
  table.insert(parts, state.mode == 'plan' and 'plan mode' or nil)
  table.insert(parts, state.model)
  if state.contextTokens and state.contextWindow then
    table.insert(parts, ('context %d%%'):format(math.floor(100 * state.contextTokens / state.contextWindow)))
  end
  table.insert(parts, state.retry and 'retrying: ' .. state.retry.reason or state.activity)
  return ' ' .. M.one_line(table.concat(parts, ' · '))
end

return M
