-- A tab page's session, and the two windows that show it: the transcript above the prompt.
local api = vim.api
local Link = require('tether.link')
local Session = require('tether.session')
local Transcript = require('tether.transcript')
local approvals = require('tether.approvals')
local config = require('tether.config')
local task = require('tether.task')
local windows = require('tether.windows')

local PROMPT_ROWS = 5
local PLAIN = {
  number = false,
  relativenumber = false,
  signcolumn = 'no',
  foldcolumn = '0',
  spell = false,
  list = false,
  wrap = true,
  linebreak = true,
  breakindent = true,
  breakindentopt = 'list:-1',
  showbreak = 'NONE',
  diff = false,
  scrollbind = false,
  cursorbind = false,
  colorcolumn = '',
  winfixwidth = true,
  winfixbuf = true,
}
local FOLDS = {
  foldmethod = 'expr',
  foldexpr = "getline(v:lnum) =~# '^│' ? 1 : getline(v:lnum + 1) =~# '^│' ? '>1' : 0",
  foldtext = '',
  foldlevel = 0,
  foldenable = true,
  foldminlines = 1,
  fillchars = 'fold: ,eob: ',
  winhighlight = 'Folded:Normal',
}
--- 'showbreak' would mark wrapped prose too, so the mark for diffs and output stands in a column of its own.
local WRAP_MARK = { statuscolumn = "%#NonText#%1{v:virtnum > 0 && getline(v:lnum) =~# '^[│┆┃]' ? '↪' : ''}" }

---@class tether.Panel
---@field link tether.Link
---@field session? tether.Session
---@field prompt? integer The prompt's buffer.
---@field attachments tether.Attachment[] For the next prompt.
---@field wins integer[]
---@field waiters? function[] Set while one task finds a session. They wake the tasks that wait for it.
local Panel = {}
Panel.__index = Panel

---@type table<integer, tether.Panel> By tab page.
local panels = {}
---@type table<string, tether.Panel> By tab page and workspace, so that a draft outlasts a :cd.
local kept = {}
---@type table<tether.Session, tether.Transcript>
local transcripts = {}

--- The current tab page's panel, or that of the last one if this is a tab page of Tether's own.
---@return tether.Panel?
function Panel.existing()
  local panel = panels[api.nvim_get_current_tabpage()]
  if not panel and vim.w.tether_bar then
    panel = panels[api.nvim_list_tabpages()[vim.fn.tabpagenr('#')]]
  end
  return panel and panel.link.folder == Link.root() and panel or nil
end

---@return tether.Panel
function Panel.here()
  local tab, panel = api.nvim_get_current_tabpage(), Panel.existing()
  if not panel then
    if panels[tab] then
      panels[tab]:close()
    end
    local key = tab .. ' ' .. Link.root()
    panel = kept[key] or setmetatable({ link = Link.here(), attachments = {}, wins = {} }, Panel)
    panels[tab], kept[key] = panel, panel
  end
  return panel
end

---@return tether.Transcript
function Panel:transcript()
  local known = transcripts[self.session]
  if not known or not api.nvim_buf_is_loaded(known.buf) then
    transcripts[self.session] = Transcript.new(self.session)
  end
  return transcripts[self.session]
end

--- Inside a task: makes this the panel's session. With no id it starts one.
---@param id? string
---@return tether.Session
function Panel:switch(id)
  local remote = vim.tbl_contains(config.cmd, '--via')
  local settings = { cwd = not remote and vim.fn.getcwd() or nil, defaultRecover = 'auto' }
  id = id or self.link:call('session/create', settings).sessionId
  local session = Session.attach(self.link, id)
  self.session = session
  if not transcripts[session] then
    self:transcript()
    table.insert(session.listeners, function()
      approvals.follow(session)
      for _, panel in pairs(panels) do
        panel:label()
      end
    end)
    approvals.follow(session)
  end
  return session
end

--- Inside a task: the panel's session, or else the latest, or else a new one.
---@return tether.Session
function Panel:attach()
  -- A command with a range runs as two tasks, and each would start a session in a workspace that has none.
  while self.waiters do
    task.await(function(done)
      table.insert(self.waiters, done)
    end)
  end
  if self.session and self.link.sessions[self.session.id] then
    return self.session
  end
  self.waiters = {}
  local ok, result = pcall(function()
    local latest = self.link:call('session/list', { sort = 'prompted', limit = 1 }).sessions[1]
    return self:switch(latest and latest.sessionId)
  end)
  for _, wake in ipairs(self.waiters) do
    wake()
  end
  self.waiters = nil
  return ok and result or error(result, 0)
end

---@return boolean
function Panel:is_open()
  return #self.wins == 2 and api.nvim_win_is_valid(self.wins[1]) and api.nvim_win_is_valid(self.wins[2])
end

--- Shows the session beside the current window, which stays the current one.
function Panel:open()
  local buf = self:transcript().buf
  if not self:is_open() then
    self:close()
    local width = math.floor(config.width < 1 and config.width * vim.o.columns or config.width)
    self.wins[1] = api.nvim_open_win(buf, false, { split = 'right', win = -1, width = width })
    self.wins[2] = api.nvim_open_win(self.prompt, false, { split = 'below', win = self.wins[1], height = PROMPT_ROWS })
    windows.set(self.wins[2], vim.tbl_extend('error', PLAIN, { winfixheight = true, fillchars = 'eob: ' }))
    local wins = self.wins
    windows.tie(wins, function()
      return self.wins == wins and self:close()
    end)
  elseif api.nvim_win_get_buf(self.wins[1]) == buf then
    return
  end
  windows.set(self.wins[1], { winfixbuf = false })
  api.nvim_win_set_buf(self.wins[1], buf)
  windows.set(self.wins[1], vim.tbl_extend('error', PLAIN, FOLDS, WRAP_MARK))
  api.nvim_win_set_cursor(self.wins[1], { api.nvim_buf_line_count(buf), 0 })
  self:transcript():touch({})
  self:label()
end

function Panel:label()
  local names = vim.tbl_map(function(attachment)
    return attachment.name
  end, self.attachments)
  if self:is_open() then
    local keys = (' <C-s> %s · / commands · @ files'):format(self.session:busy() and 'steers' or 'sends')
    local text = #names > 0 and ' with ' .. table.concat(names, ', ') or keys
    if text ~= vim.w[self.wins[2]].tether_bar then
      windows.bar(self.wins[2], text)
    end
  end
end

function Panel:close()
  for _, win in ipairs(self.wins) do
    pcall(api.nvim_win_hide, win)
  end
  self.wins = {}
end

--- Makes way for a `:q` in the user's last window, so that it closes the tab page or quits as it would without Tether.
local function make_way()
  local current, panel = api.nvim_get_current_win(), panels[api.nvim_get_current_tabpage()]
  local function only_own(wins)
    return vim.iter(wins):all(function(win)
      return win == current or api.nvim_win_get_config(win).relative ~= '' or vim.b[vim.fn.winbufnr(win)].tether_own
    end)
  end
  local is_users = not vim.b.tether_own and vim.fn.win_gettype() ~= 'popup' and vim.fn.getcmdwintype() == ''
  if not (is_users and only_own(api.nvim_tabpage_list_wins(0))) then
    return
  end
  local was_open = panel and panel:is_open()
  for _, win in ipairs(only_own(api.nvim_list_wins()) and api.nvim_list_wins() or api.nvim_tabpage_list_wins(0)) do
    local buf = api.nvim_win_is_valid(win) and vim.b[vim.fn.winbufnr(win)].tether_own and vim.fn.winbufnr(win)
    if buf and not vim.bo[buf].modified then
      api.nvim_win_hide(win)
    end
  end
  -- Neovim may yet refuse to quit, as it does over unsaved text.
  vim.schedule(function()
    return was_open and api.nvim_get_current_win() == current and panel:open()
  end)
end

api.nvim_create_autocmd(
  'QuitPre',
  { group = api.nvim_create_augroup('tether', { clear = false }), callback = make_way }
)

return Panel
