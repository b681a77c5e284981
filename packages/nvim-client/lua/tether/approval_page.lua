-- One approval's tab page, and the ways to answer in it. It can be closed and opened again, and keeps the user's changes.
local api = vim.api
local buffers = require('tether.buffers')
local lines = require('tether.lines')
local proposal = require('tether.proposal')
local questions = require('tether.questions')
local render = require('tether.render')
local task = require('tether.task')
local windows = require('tether.windows')

---@class tether.ApprovalPage
---@field session tether.Session
---@field item tether.Item
---@field wins integer[]
---@field shown tether.Proposal
---@field draft? string[] What the user has made of the proposal, as of the last look.
---@field sent? string[] The draft that the daemon has taken, or that the user has thrown away.
---@field answering? boolean
---@field ended? boolean
---@field read? boolean The end of the command has been on screen.
local Page = {}
Page.__index = Page

---@param session tether.Session
---@param item tether.Item
---@return tether.ApprovalPage
function Page.new(session, item)
  return setmetatable({ session = session, item = item, wins = {}, shown = { bufs = {} } }, Page)
end

---@return boolean
function Page:is_whole()
  for index, win in ipairs(self.wins) do
    if not api.nvim_win_is_valid(win) or api.nvim_win_get_buf(win) ~= self.shown.bufs[index] then
      return false
    end
  end
  return #self.wins > 0
end

---@return integer
function Page:buf()
  return self.shown.bufs[#self.shown.bufs]
end

function Page:note_draft()
  if self.shown.original and api.nvim_buf_is_loaded(self:buf()) then
    local text = lines.of(self:buf())
    self.draft = not vim.deep_equal(text, self.shown.original) and text or nil
  end
end

---@param modified boolean
function Page:set_modified(modified)
  if self.shown.original and api.nvim_buf_is_loaded(self:buf()) then
    vim.bo[self:buf()].modified = modified
  end
end

function Page:close()
  self:note_draft()
  self:set_modified(false)
  windows.close(self.wins, self.shown.bufs)
end

--- Moves changes that nobody has taken to a buffer of their own.
function Page:rescue_draft()
  if self.draft and not vim.deep_equal(self.draft, self.sent) then
    self.sent = self.draft
    buffers.rescue('unsent changes', self.draft, 'your changes to the proposal were not used.')
  end
end

--- The approval has been answered, here or elsewhere.
function Page:finish()
  self:close()
  self.ended = true
  if not self.answering then
    self:rescue_draft()
  end
end

--- Inside a task. If the daemon refuses the answer, the page is there again with the user's changes.
---@param decision 'allow'|'deny'
---@param rest? table
function Page:decide(decision, rest)
  if self.answering then
    return
  end
  self:note_draft()
  local answer = vim.tbl_extend('error', { approvalId = self.item.id, decision = decision }, rest or {})
  local draft, shown = decision == 'allow' and self.draft, self.shown
  answer.edited = draft
      and {
        original = table.concat(shown.original, '\n') .. shown.ending,
        text = table.concat(draft, '\n') .. shown.ending,
      }
    or nil
  self.answering = true
  local ok, problem = pcall(self.session.call, self.session, 'session/approve', answer)
  self.answering, self.sent = false, ok and draft or self.sent
  if self.ended then
    self:rescue_draft()
  elseif not ok and self.session.approvals[self.item.id] then
    self:set_modified(self.draft ~= nil)
    windows.when_calm(function()
      return self.ended or self:enter()
    end)
  end
  return ok or error(problem, 0)
end

--- Shows more and returns true, unless all that would be accepted has been on screen.
---@return boolean
function Page:shows_more()
  if not self:is_whole() then
    self:enter()
    task.say('the proposal was not on screen. Here it is again.')
    return true
  elseif self.item.type ~= 'tool' or self.item.diff then
    return false
  end
  self.read = self.read or vim.fn.line('w$') == vim.fn.line('$')
  if not self.read then
    vim.cmd('normal! \6')
    task.say('the command goes on. Read to its end first.')
  end
  return not self.read
end

function Page:accept()
  if self:shows_more() then
    return
  end
  local answers = self.item.questions and {}
  for index, question in ipairs(self.item.questions or {}) do
    answers[index] = questions.ask(question)
    if not answers[index] then
      return
    end
  end
  self:decide('allow', { answers = answers })
end

function Page:reject()
  local feedback = task.input('What should it do instead? ')
  return feedback and self:decide('deny', { feedback = feedback ~= '' and feedback or nil })
end

function Page:always()
  if self:shows_more() then
    return
  end
  local rules = render.one_line(table.concat(self.item.rules or {}, ', '))
  local offers = self.item.rules and { 'session', 'workspace' } or {}
  table.insert(offers, self.item.allEdits and 'edits' or nil)
  local remember = task.select('Always allow', offers, function(offer)
    return offer == 'edits' and 'all edits in this session' or ('%s in this %s'):format(rules, offer)
  end)
  return remember and self:decide('allow', { remember = remember })
end

--- Makes `:w` accept and `:q` reject in one window of the page.
---@param win integer
---@param buf integer
function Page:take_commands(win, buf)
  local quitting = false
  local function on(event, callback)
    api.nvim_create_autocmd(event, { buffer = buf, callback = callback })
  end
  vim.bo[buf].buftype, vim.bo[buf].modified = 'acwrite', false
  on('BufWriteCmd', function(event)
    if event.match ~= api.nvim_buf_get_name(buf) then
      task.say('only a plain :w works here, and it accepts. Yank the text to copy it.', vim.log.levels.WARN)
    elseif api.nvim_get_current_win() ~= win then
      task.say('the proposal was not accepted. Use :w in its own tab page.', vim.log.levels.WARN)
    elseif self:is_whole() then
      self:set_modified(false)
      vim.bo[buf].modified = false
      task.run(self.accept, self)
    else
      vim.schedule(function()
        self:shows_more()
      end)
    end
  end)
  -- :x writes only a modified buffer, and would otherwise be a :q.
  on('CmdlineLeave', function()
    if vim.fn.getcmdtype() == ':' and not vim.v.event.abort and vim.fn.getcmdline():find('^%s*xi?t?!?%s*$') then
      vim.bo[buf].modified = true
    end
  end)
  -- :qall sends QuitPre too, but closes no window, so it only detaches.
  on('QuitPre', function()
    quitting = true
    vim.schedule(function()
      quitting = false
    end)
  end)
  on('WinClosed', function(event)
    if quitting and tonumber(event.match) == win and not self.answering and not self.ended then
      self:note_draft()
      self.sent = buf == self:buf() and self.draft or nil
      task.run(self.decide, self, 'deny')
    end
  end)
  buffers.map(buf, { ZZ = { 'Accept', vim.cmd.write } })
end

function Page:make_editable()
  local buf = self:buf()
  vim.bo[buf].modifiable, vim.bo[buf].undolevels = true, vim.go.undolevels
  if self.draft then
    api.nvim_buf_set_lines(buf, 0, -1, false, self.draft)
  end
  api.nvim_create_autocmd('BufUnload', {
    buffer = buf,
    callback = function()
      self:note_draft()
    end,
  })
  api.nvim_create_autocmd('BufModifiedSet', {
    buffer = buf,
    callback = function()
      return self:is_whole() and self:label() or nil
    end,
  })
end

function Page:label()
  local item, title = self.item, render.one_line(self.item.title)
  local help = ('a %s · r reject%s · q later'):format(
    item.questions and 'answer' or 'accept',
    (item.rules or item.allEdits) and ' · A always' or ''
  )
  if vim.bo[self:buf()].modified then
    help = ':w accept with your changes · :q! reject'
  elseif item.diff or item.type == 'plan' then
    help = (':w accept · :q reject%s%s · q later'):format(
      self.shown.original and ' · i edit' or '',
      (item.rules or item.allEdits) and ' · A always' or ''
    )
  end
  windows.bar(self.wins[1], ' ' .. title)
  windows.bar(self.wins[#self.wins], ' ' .. help .. (item.type == 'plan' and ' · ' .. title or ''))
end

--- Once the user has changed the text, the letters are Vim's own there, so that `a` appends.
---@param buf integer
function Page:map(buf)
  local keys = {
    a = { 'Accept', self.accept },
    r = { 'Reject', self.reject },
    A = (self.item.rules or self.item.allEdits) and { 'Always', self.always } or nil,
    q = { 'Close', self.close },
  }
  for key, entry in pairs(keys) do
    vim.keymap.set('n', key, function()
      if vim.bo[buf].modified then
        return api.nvim_feedkeys((vim.v.count > 0 and vim.v.count or '') .. key, 'in', false)
      end
      task.run(entry[2], self)
    end, { buffer = buf, nowait = true, desc = entry[1] })
  end
end

--- Prepares the tab page in the background.
function Page:open()
  if self:is_whole() then
    return
  end
  self:close()
  local earlier = self.shown.original
  self.shown = proposal.make(self.session, self.item)
  -- Changes to an older proposal would undo what has been written to the file since.
  if not vim.deep_equal(earlier, self.shown.original) then
    self:rescue_draft()
    self.draft = nil
  end
  self.wins = windows.tab(self.shown.bufs)
  for index, buf in ipairs(self.shown.bufs) do
    self:map(buf)
    if self.item.diff or self.item.type == 'plan' then
      self:take_commands(self.wins[index], buf)
    end
  end
  if self.shown.original then
    self:make_editable()
  end
  self:label()
end

function Page:enter()
  self:open()
  api.nvim_set_current_win(self.wins[#self.wins])
end

return Page
