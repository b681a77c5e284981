-- Keeps a buffer in step with a session. Only lines that changed are written, and only for a few milliseconds at a time.
local api = vim.api
local buffers = require('tether.buffers')
local changed_words = require('tether.changed_words')
local fences = require('tether.fences')
local line_numbers = require('tether.line_numbers')
local lines = require('tether.lines')
local render = require('tether.render')
local task = require('tether.task')
local windows = require('tether.windows')

local FRAME_MS = 25
local BUDGET_NS = 3e6
--- A wrapped line is indented to the end of this.
local LIST_MARK = [[^\s*\(\d\+[.)]\|[-*+❯●○✗◆·│┆┃]\)\s\+]]

---@alias tether.Block { id: string, turn: number, order: number, lines: string[] }

---@class tether.Transcript
---@field session tether.Session
---@field buf integer
---@field blocks tether.Block[] In the buffer's order. The first is the heading, and the last the plan.
---@field by_id table<string, tether.Block>
---@field dirty table<string, true>
---@field due boolean
local Transcript = {}
Transcript.__index = Transcript

--- Neovim updates no folds in Insert mode, and :normal leaves that mode for as long as it runs.
---@param buf integer
---@param work function
local function outside_insert(buf, work)
  local win = vim.fn.win_findbuf(buf)[1]
  if not win or not api.nvim_get_mode().mode:find('^[iR]') then
    return work()
  end
  Transcript.work = work
  api.nvim_win_call(win, function()
    vim.cmd(vim.keycode("noautocmd normal! <Cmd>lua require('tether.transcript').work()<CR>"))
  end)
end

--- A turn's item sums the turn up, so it stands at its end. Queued input stands after every turn.
---@param item tether.Item
---@return tether.Block
local function block_for(item)
  local waits = item.kind == 'user' and item.status == 'queued' and item.source == 'human'
  local order = item.kind == 'turn' and math.huge or item.order
  return { id = item.id, turn = waits and math.huge or item.turn, order = order, lines = {} }
end

---@param session tether.Session
---@return tether.Transcript
function Transcript.new(session)
  local self = setmetatable({ session = session, by_id = {}, dirty = {}, due = false }, Transcript)
  self.buf = buffers.scratch('session ' .. session.id, { '' }, 'tether')
  vim.bo[self.buf].formatlistpat = LIST_MARK
  vim.bo[self.buf].bufhidden = 'hide'
  self.blocks = {
    { id = '', turn = -1, order = 0, lines = { '' } },
    { id = '', turn = math.huge, order = math.huge, lines = {} },
  }
  table.insert(session.listeners, function(ids)
    self:touch(ids)
  end)
  api.nvim_create_autocmd('CursorMoved', {
    buffer = self.buf,
    callback = function()
      if vim.fn.line('w0') == 1 and vim.fn.line('.') < vim.fn.line('$') and not self.due then
        task.run(session.load_older, session)
      end
    end,
  })
  self:touch(vim.tbl_keys(session.items))
  return self
end

---@param ids string[]
function Transcript:touch(ids)
  for _, id in ipairs(ids) do
    local item = self.session.items[id]
    self.dirty[id], self.dirty[item and item.callId or id] = true, true
  end
  if not self.due then
    self.due = true
    vim.defer_fn(function()
      outside_insert(self.buf, function()
        self:paint()
      end)
    end, FRAME_MS)
  end
end

--- The index at which a block stands or belongs, and the number of lines above it.
---@param block tether.Block
---@return integer index
---@return integer row
function Transcript:place(block)
  local row = 0
  for index, other in ipairs(self.blocks) do
    if other == block or other.turn > block.turn or (other.turn == block.turn and other.order > block.order) then
      return index, row
    end
    row = row + #other.lines
  end
  return #self.blocks, row
end

---@param block tether.Block
---@param new string[]
function Transcript:set(block, new)
  local first, last, changed = lines.difference(block.lines, new)
  if last > first or #changed > 0 then
    local _, row = self:place(block)
    if #block.lines > 0 then
      api.nvim_buf_clear_namespace(self.buf, line_numbers.namespace, row, row + #block.lines)
      api.nvim_buf_clear_namespace(self.buf, changed_words.namespace, row, row + #block.lines)
    end
    buffers.write(self.buf, row + first, row + last, changed)
    fences.highlight(self.buf, changed)
    if (self.session.items[block.id] or {}).diff then
      line_numbers.draw(self.buf, row, new)
      changed_words.draw(self.buf, row, new)
    end
  end
  block.lines = new
end

--- A call and its approval have one title. The approval stands for both while it waits, and the call afterwards.
---@param item tether.Item
---@return boolean
function Transcript:is_repeat(item)
  if item.kind == 'approval' then
    local call = self.session.items[item.callId]
    return item.type == 'tool' and item.status ~= 'pending' and call ~= nil and call.title == item.title
  end
  return vim.iter(self.session.approvals):any(function(_, approval)
    return approval.callId == item.id and approval.title == item.title
  end)
end

---@param id string
function Transcript:update(id)
  local item, block = self.session.items[id], self.by_id[id]
  local wanted = item and block_for(item)
  if block and not (wanted and wanted.turn == block.turn and wanted.order == block.order) then
    self:set(block, {})
    table.remove(self.blocks, (self:place(block)))
    block = nil
  end
  if wanted and not block then
    block = wanted
    table.insert(self.blocks, self:place(block), block)
  end
  self.by_id[id] = block
  if block then
    self:set(block, self:is_repeat(item) and {} or render.item(item))
  end
end

function Transcript:paint()
  self.due = false
  if not api.nvim_buf_is_loaded(self.buf) then
    return
  end
  local session, wins, deadline = self.session, vim.fn.win_findbuf(self.buf), vim.uv.hrtime() + BUDGET_NS
  local following = vim.tbl_filter(function(win)
    return api.nvim_win_get_cursor(win)[1] == api.nvim_buf_line_count(self.buf)
  end, wins)
  for id in pairs(self.dirty) do
    self.dirty[id] = nil
    self:update(id)
    if vim.uv.hrtime() > deadline then
      self:touch({})
      break
    end
  end
  local heading = session.before and '↑ Earlier items load when you scroll here' or '· session ' .. session.id
  self:set(self.blocks[1], { heading })
  self:set(self.blocks[#self.blocks], render.plan(session.state))
  for _, win in ipairs(following) do
    api.nvim_win_set_cursor(win, { api.nvim_buf_line_count(self.buf), 0 })
  end
  for _, win in ipairs(wins) do
    windows.bar(win, render.bar(session))
  end
end

--- The item on a line, and its lines down to that one.
---@param line integer
---@return tether.Item?, string[]
function Transcript:at(line)
  for _, block in ipairs(self.blocks) do
    if line <= #block.lines then
      return self.session.items[block.id], vim.list_slice(block.lines, 1, line)
    end
    line = line - #block.lines
  end
  return nil, {}
end

return Transcript
