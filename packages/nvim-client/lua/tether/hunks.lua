-- Review by hunk, in one diff buffer. The user marks hunks to drop and comments on lines, and the daemon does the rest.
local api = vim.api
local buffers = require('tether.buffers')
local line_numbers = require('tether.line_numbers')
local render = require('tether.render')
local task = require('tether.task')
local windows = require('tether.windows')

local MARKS = api.nvim_create_namespace('tether.hunks')
local HELP = ' <Tab> next · x drop · c comment · <CR> open · S send · L land · q close'

---@class tether.HunkRow What a line of the buffer stands for.
---@field path string
---@field hunk? string The id of its hunk.
---@field line integer Its line in the file. For a removed line, that is the next one that the file has.

---@class tether.Hunks
---@field session tether.Session
---@field turn? integer
---@field rows tether.HunkRow[]
---@field starts table<string, integer> The buffer line of each hunk's header, by its id.
---@field dropped table<string, true>
---@field comments table<integer, string> By buffer line.
---@field buf integer
---@field wins integer[]
local Hunks = {}
Hunks.__index = Hunks

---@param list table The answer to `hunk/list`.
---@return string[] text
function Hunks:lay_out(list)
  local text = {}
  local function add(shown, row)
    table.insert(text, (shown:gsub('[\n%z]', '?')))
    table.insert(self.rows, row)
  end
  for _, file in ipairs(list.files) do
    local name = vim.startswith(file.path, list.root .. '/') and file.path:sub(#list.root + 2) or file.path
    local note = file.mixed and ", and may hold others' edits" or ''
    add(('diff %s (%s%s)'):format(name, file.status, note), { path = file.path, line = 1 })
    for _, hunk in ipairs(file.hunks) do
      local line = hunk.line
      add(('@@ %s:%d @@'):format(name, line), { path = file.path, hunk = hunk.id, line = line })
      self.starts[hunk.id] = #text
      for _, shown in ipairs(hunk.lines) do
        add(shown, { path = file.path, hunk = hunk.id, line = line })
        line = shown:find('^[+ ]') and line + 1 or line
      end
    end
  end
  return text
end

--- Inside a task: shows a turn's changes or, with no turn, the session's or those in its worktree.
---@param session tether.Session
---@param turn? integer
function Hunks.start(session, turn)
  local list = session:call('hunk/list', { turn = turn })
  if list.leftOut then
    task.say(('left out of the review: %s.'):format(table.concat(list.leftOut, ', ')))
  elseif #list.files == 0 then
    task.say('there are no changes to review.')
  end
  if #list.files == 0 then
    return
  end
  local self =
    setmetatable({ session = session, turn = turn, rows = {}, starts = {}, dropped = {}, comments = {} }, Hunks)
  local text = self:lay_out(list)
  self.buf = buffers.scratch('hunks', text, 'diff')
  for index, row in ipairs(self.rows) do
    if text[index]:find('^[ +-]') then
      line_numbers.put(self.buf, index - 1, 0, text[index]:find('^[ +]') and row.line or nil)
    end
  end
  self.wins = windows.tab({ self.buf })
  api.nvim_set_current_win(self.wins[1])
  windows.bar(self.wins[1], HELP .. (list.truncated and ' · later files are left out' or ''))
  api.nvim_win_set_cursor(0, { 2, 0 })
  self:map()
  api.nvim_create_autocmd('BufWipeout', {
    buffer = self.buf,
    callback = vim.schedule_wrap(function()
      self:rescue_comments()
    end),
  })
end

function Hunks:draw()
  api.nvim_buf_clear_namespace(self.buf, MARKS, 0, -1)
  for index, row in ipairs(self.rows) do
    if self.dropped[row.hunk] then
      local label = self.starts[row.hunk] == index and { { ' dropped', 'DiagnosticError' } } or nil
      api.nvim_buf_set_extmark(
        self.buf,
        MARKS,
        index - 1,
        0,
        { end_row = index, hl_group = 'Comment', virt_text = label }
      )
    end
    if self.comments[index] then
      local shown = { { '» ' .. render.one_line(self.comments[index]), 'DiagnosticInfo' } }
      api.nvim_buf_set_extmark(self.buf, MARKS, index - 1, 0, { virt_lines = { shown } })
    end
  end
end

---@param step 1|-1
function Hunks:jump(step)
  for index = vim.fn.line('.') + step, step > 0 and #self.rows or 1, step do
    if self.starts[self.rows[index].hunk] == index then
      return api.nvim_win_set_cursor(0, { index, 0 })
    end
  end
  task.say('there are no more hunks.')
end

function Hunks:toggle_drop()
  local id = self.rows[vim.fn.line('.')].hunk or error('Put the cursor on a hunk.', 0)
  self.dropped[id] = not self.dropped[id] or nil
  self:draw()
end

--- An empty comment deletes the one that the line had.
function Hunks:comment()
  local index = vim.fn.line('.')
  local text = task.await(function(done)
    vim.ui.input(
      { prompt = ('Comment on line %d: '):format(self.rows[index].line), default = self.comments[index] },
      done
    )
  end)
  if text then
    self.comments[index] = text:find('%S') and text or nil
    self:draw()
  end
end

---@return boolean
function Hunks:has_unsent()
  return next(self.dropped) ~= nil or next(self.comments) ~= nil
end

---@return { path: string, line: integer, text: string }[]
function Hunks:comments_in_order()
  local comments = {}
  for index, row in ipairs(self.rows) do
    if self.comments[index] then
      table.insert(comments, { path = row.path, line = row.line, text = self.comments[index] })
    end
  end
  return comments
end

--- Only `q` can ask first. `:q`, `:tabclose` and `:edit` take the buffer away at once.
function Hunks:rescue_comments()
  local text = vim.tbl_map(function(comment)
    return render.one_line(('%s:%d: %s'):format(comment.path, comment.line, comment.text))
  end, self:comments_in_order())
  if #text > 0 then
    buffers.rescue('unsent comments', text, 'your comments were not sent.')
  end
end

function Hunks:send()
  if not self:has_unsent() then
    return task.say('nothing is dropped or commented on.')
  end
  local review = { turn = self.turn, drop = vim.tbl_keys(self.dropped), comments = self:comments_in_order() }
  local sent = self.session:call('hunk/review', review)
  self.comments = {}
  windows.close(self.wins, { self.buf })
  task.say(sent.inputId and 'your review was sent.' or 'dropped. /rewind undo brings it back.')
end

---@return boolean closed
function Hunks:close()
  local choices = { 'Go on reviewing', 'Discard them' }
  if self:has_unsent() and task.select('Your drops and comments have not been sent', choices) ~= choices[2] then
    return false
  end
  self.comments = {}
  windows.close(self.wins, { self.buf })
  return true
end

function Hunks:open()
  local row = self.rows[vim.fn.line('.')]
  windows.edit(row.path, row.line)
end

function Hunks:land()
  return self:close() and require('tether.landing').land(self.session)
end

function Hunks:map()
  local function key(description, action, argument)
    return {
      description,
      function()
        action(self, argument)
      end,
    }
  end
  buffers.map(self.buf, {
    ['<Tab>'] = key('Next hunk', self.jump, 1),
    ['<S-Tab>'] = key('Previous hunk', self.jump, -1),
    ['<CR>'] = key('Open the file here', self.open),
    x = key('Drop or keep this hunk', self.toggle_drop),
    c = key('Comment on this line', self.comment),
    S = key('Send the review', self.send),
    L = key('Land', self.land),
    q = key('Close', self.close),
  })
end

return Hunks
