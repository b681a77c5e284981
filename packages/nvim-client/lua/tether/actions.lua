-- What the user can do with a panel, and the keys of its buffers. Each action runs inside a task.
local api = vim.api
local Panel = require('tether.panel')
local Review = require('tether.review')
local approvals = require('tether.approvals')
local buffers = require('tether.buffers')
local completion = require('tether.completion')
local drafts = require('tether.drafts')
local history = require('tether.history')
local lines = require('tether.lines')
local pickers = require('tether.pickers')
local task = require('tether.task')
local windows = require('tether.windows')

local M = {}

--- Puts text into the prompt, above whatever is there.
---@param panel tether.Panel
---@param text string
function M.offer(panel, text)
  M.show(panel)
  local empty = table.concat(lines.of(panel.prompt)) == ''
  api.nvim_buf_set_lines(panel.prompt, 0, empty and -1 or 0, false, lines.split(text))
end

---@param review { root: string, findings: { file: string, line: integer, severity: string, text: string }[] }
local function show_findings(review)
  local items = vim.tbl_map(function(finding)
    local kind = ({ high = 'E', medium = 'W' })[finding.severity] or 'I'
    return {
      filename = vim.fs.joinpath(review.root, finding.file),
      lnum = finding.line,
      type = kind,
      text = finding.text,
    }
  end, review.findings)
  vim.fn.setqflist({}, ' ', { title = 'Tether review', items = items })
  vim.cmd('botright copen')
end

---@param panel tether.Panel
---@param line string
function M.run_command(panel, line)
  local result = panel:attach():call('session/command', { line = line })
  if result.sessionId then
    M.switch(panel, result.sessionId)
  end
  if result.prompt then
    M.offer(panel, result.prompt)
  end
  if result.copy then
    vim.fn.setreg('"', result.copy)
    if vim.fn.has('clipboard') == 1 then
      vim.fn.setreg('+', result.copy)
    else
      return task.say('copied to the unnamed register. Neovim has no clipboard here.')
    end
  end
  if result.choices and #result.choices > 0 then
    local choice = pickers.choice(line, result.choices)
    return choice and M.run_command(panel, choice.line)
  elseif result.review and #result.review.findings > 0 then
    show_findings(result.review)
    if result.review.leftOut then
      task.say(('left out of the review: %s.'):format(table.concat(result.review.leftOut, ', ')))
    end
  elseif result.text and result.text:find('\n') then
    windows.show(line:match('^/(%S+)') or 'result', result.text, vim.startswith(line, '/diff') and 'diff' or nil)
  elseif result.text then
    task.say(result.text)
  end
end

---@param panel tether.Panel
---@param text string
---@param delivery? 'prompt'|'steer' Unless given, a prompt when idle and a steer when busy.
function M.send(panel, text, delivery)
  local session = panel:attach()
  -- A path such as /etc/hosts is no command.
  local is_command = text:find('^!') or (text .. ' '):find('^/[%w_:\128-\255-]+%s')
  local attachments = vim.list_slice(panel.attachments)
  if not is_command then
    local method = 'session/' .. (delivery or session:busy() and 'steer' or 'prompt')
    session:call(method, { text = text, attachments = attachments })
  elseif #attachments > 0 then
    session:call('session/inject', { text = 'See the attachment.', attachments = attachments })
  end
  panel.attachments = {}
  panel:label()
  return is_command and M.run_command(panel, text)
end

--- Sends the draft. What the daemon does not take comes back. With no draft, it resumes the turn.
---@param panel tether.Panel
---@param delivery? 'prompt'
local function submit(panel, delivery)
  local text = vim.trim(table.concat(lines.of(panel.prompt), '\n'))
  if text == '' then
    return panel:attach():call('session/resume')
  end
  completion.close()
  history.record(panel, text)
  api.nvim_buf_set_lines(panel.prompt, 0, -1, false, {})
  local ok, problem = pcall(M.send, panel, text, delivery)
  if not ok then
    M.offer(panel, text)
    error(problem, 0)
  end
end

--- The line of the file that the cursor's line of a diff stands for.
---@param shown string[] A tool's lines, down to the cursor.
---@param diff string
---@return integer?
local function line_in(shown, diff)
  local line = tonumber(diff:match('\n@@ %S+ %+(%d+)'))
  for _, text in ipairs(shown) do
    local start = text:match('^│ @@ %S+ %+(%d+)')
    line = start and tonumber(start) - 1 or line and text:find('^│ [ +]') and line + 1 or line
  end
  return line
end

---@param panel tether.Panel
local function go_to(panel)
  local session, item, shown = panel.session, panel:transcript():at(vim.fn.line('.'))
  local name, line = vim.fn.expand('<cWORD>'):match('([^%s`\'"(%[*:]+):?(%d*)')
  local path = name and (vim.startswith(name, '/') and name or vim.fs.joinpath(session.state.cwd, name))
  local location = item and item.locations and item.locations[1]
  if item and session.approvals[item.id] then
    approvals.visit(session, item)
  elseif location then
    windows.edit(location.path, item.diff and line_in(shown, item.diff) or location.line)
  elseif item and item.kind == 'job' then
    pickers.watch_job(session, item.id)
  elseif item and item.kind == 'child' then
    M.switch(panel, item.sessionId)
  elseif item and item.files then
    Review.start(session, item.turn)
  elseif path and vim.fn.filereadable(path) == 1 then
    windows.edit(path, tonumber(line))
  end
end

---@param panel tether.Panel
local function show_whole(panel)
  local item = panel:transcript():at(vim.fn.line('.'))
  item = item and panel.session:whole(item) or {}
  return (item.diff or item.text)
    and windows.show(item.title or item.kind, item.diff or item.text, item.diff and 'diff')
end

---@param panel tether.Panel
local function withdraw(panel)
  local item = panel:transcript():at(vim.fn.line('.'))
  if item and item.kind == 'user' and item.status == 'queued' then
    local text = panel.session:whole(item).text
    panel.session:call('session/dequeue', { inputId = item.id })
    M.offer(panel, text)
  end
end

---@param panel tether.Panel
local function to_parent(panel)
  return panel.session.state.parentId and M.switch(panel, panel.session.state.parentId)
end

---@param panel tether.Panel
function M.cancel(panel)
  return panel:attach():call('session/cancel').cancelled or task.say('nothing was under way.')
end

---@param panel tether.Panel
function M.write(panel)
  M.show(panel)
  api.nvim_set_current_win(panel.wins[2])
  vim.cmd('startinsert!')
end

--- Opens the panel with its keys in place, and leaves the cursor where it is.
---@param panel tether.Panel
function M.show(panel)
  panel:attach()
  local function key(description, action, ...)
    local rest = { ... }
    return {
      description,
      function()
        -- A transcript may be shown in the panels of several tab pages.
        action(Panel.here(), unpack(rest))
      end,
    }
  end
  local shared = { q = key('Hide the panel', panel.close), ['<C-c>'] = key('Cancel the turn', M.cancel) }
  if not (panel.prompt and api.nvim_buf_is_loaded(panel.prompt)) then
    panel.prompt = api.nvim_create_buf(false, true)
    buffers.claim(panel.prompt, 'prompt')
    vim.bo[panel.prompt].modeline, vim.bo[panel.prompt].filetype = false, 'tether-prompt'
    local function send(delivery)
      return function()
        submit(panel, delivery)
      end
    end
    buffers.map(panel.prompt, {
      ['<CR>'] = { 'Send', send() },
      ['<C-s>'] = { 'Send', send() },
      ['g<CR>'] = { 'Queue for the next turn', send('prompt') },
      ['<C-c>'] = shared['<C-c>'],
    })
    history.attach(panel)
    drafts.attach(panel.prompt, panel.link.folder)
    vim.keymap.set('i', '<C-s>', function()
      task.run(submit, panel)
    end, { buffer = panel.prompt, desc = 'Send' })
    completion.attach(panel.prompt, function()
      return panel:attach()
    end)
  end
  panel:open()
  buffers.map(
    panel:transcript().buf,
    vim.tbl_extend('error', shared, {
      ['<CR>'] = key('Go to what this line names', go_to),
      K = key('Show all of this item', show_whole),
      x = key('Withdraw this queued input', withdraw),
      i = key('Write a prompt', M.write),
      ['-'] = key('Go to the parent session', to_parent),
    })
  )
end

---@param panel tether.Panel
---@param id? string With none, a new session.
function M.switch(panel, id)
  panel:switch(id)
  M.show(panel)
end

return M
