-- Each pending approval gets a tab page, which is prepared in the background and closes when anyone answers.
local api = vim.api
local buffers = require('tether.buffers')
local config = require('tether.config')
local lines = require('tether.lines')
local patch = require('tether.patch')
local render = require('tether.render')
local task = require('tether.task')
local windows = require('tether.windows')

local M = {}

--- By approval. One that the user has closed keeps its entry, so that it does not come back unasked.
---@type table<string, { session: tether.Session, wins: integer[], bufs: integer[], read?: boolean }>
local views = {}

--- The file before and after, or nothing if the diff is not of one text file that can be seen from here.
---@param session tether.Session
---@param diff string
---@return integer[]?
local function sides(session, diff)
  local files = patch.parse(diff)
  if #files ~= 1 or #files[1].hunks == 0 then
    return nil
  end
  local name = files[1].name
  local path = vim.startswith(name, '/') and name or vim.fs.joinpath(session.state.cwd, name)
  local buf = buffers.find(path)
  local before = buf and vim.bo[buf].modified and lines.of(buf)
    or vim.fn.filereadable(path) == 1 and vim.fn.readfile(path)
    or {}
  local after, misses = patch.apply(before, files[1].hunks, 'old')
  local filetype = vim.filetype.match({ filename = path })
  return misses == 0
      and { buffers.scratch('now/' .. name, before, filetype), buffers.scratch('proposed/' .. name, after, filetype) }
    or nil
end

---@param session tether.Session
---@param item tether.Item
---@return integer[]
local function contents(session, item)
  if item.diff then
    return sides(session, item.diff) or { buffers.scratch('patch', lines.split(item.diff), 'diff') }
  end
  local text = lines.split(item.text or item.title)
  if item.questions then
    text = {}
    for _, question in ipairs(item.questions) do
      vim.list_extend(text, lines.split('# ' .. question.question .. '\n\n'))
      for _, option in ipairs(question.options or {}) do
        table.insert(text, render.one_line(('- **%s** %s'):format(option.label, option.description or '')))
      end
    end
  elseif item.reason then
    vim.list_extend(text, { '', '# ' .. render.one_line(item.reason) })
  end
  return { buffers.scratch(item.type, text, item.type == 'tool' and 'sh' or 'markdown') }
end

--- Inside a task.
---@param question tether.Question
---@return { id: string, selected: string[], text?: string }?
local function ask(question)
  local answer, options = { id = question.id, selected = {} }, vim.deepcopy(question.options or {})
  local own, done = { label = 'In my own words…' }, { label = 'That is all' }
  table.insert(options, own)
  local choice = #options == 1 and own
  while choice ~= own do
    choice = task.select(render.one_line(question.question), options, function(option)
      return render.one_line(option.label .. (vim.tbl_contains(answer.selected, option.label) and ' ✓' or ''))
    end)
    if not choice or choice == done then
      return choice and answer
    elseif choice ~= own and not vim.tbl_contains(answer.selected, choice.label) then
      table.insert(answer.selected, choice.label)
      if not question.multi_select then
        return answer
      end
      options[#question.options + 2] = done
    end
  end
  answer.text = task.input(render.one_line(question.question) .. ' ')
  return answer.text and answer
end

---@param session tether.Session
---@param item tether.Item
---@return table<string, { [1]: string, [2]: function }>
local function keys_for(session, item)
  local function decide(decision, rest)
    session:call('session/approve', vim.tbl_extend('error', { approvalId = item.id, decision = decision }, rest))
  end
  --- Scrolls on, unless the end of a command has been on screen.
  local function unread()
    if item.type ~= 'tool' or item.diff then
      return false
    end
    local view = views[item.id]
    view.read = view.read or vim.fn.line('w$') == vim.fn.line('$')
    if not view.read then
      vim.cmd('normal! \6')
      task.say('the command goes on. Read to its end first.')
    end
    return not view.read
  end
  local function accept()
    if unread() then
      return
    end
    local answers = item.questions and {}
    for index, question in ipairs(item.questions or {}) do
      answers[index] = ask(question)
      if not answers[index] then
        return
      end
    end
    decide('allow', { answers = answers })
  end
  local function reject()
    local feedback = task.input('What should it do instead? ')
    return feedback and decide('deny', { feedback = feedback ~= '' and feedback or nil })
  end
  local function always()
    if unread() then
      return
    end
    local rules = render.one_line(table.concat(item.rules, ', '))
    local remember = task.select(('Always allow %s in this'):format(rules), { 'session', 'workspace' })
    return remember and decide('allow', { remember = remember })
  end
  local function close()
    windows.close(views[item.id].wins, views[item.id].bufs)
  end
  return {
    a = { 'Accept', accept },
    r = { 'Reject', reject },
    A = item.rules and { 'Always', always },
    q = { 'Close', close },
  }
end

---@param session tether.Session
---@param item tether.Item
local function open(session, item)
  local view = views[item.id]
  if not session.approvals[item.id] or (view.wins[1] and api.nvim_win_is_valid(view.wins[1])) then
    return
  end
  view.bufs = contents(session, item)
  view.wins = windows.tab(view.bufs)
  for _, buf in ipairs(view.bufs) do
    buffers.map(buf, keys_for(session, item))
  end
  local help = ('a %s · r reject%s · q later'):format(
    item.questions and 'answer' or 'accept',
    item.rules and ' · A always' or ''
  )
  windows.bar(view.wins[1], ' ' .. render.one_line(item.title))
  windows.bar(view.wins[#view.wins], ' ' .. help .. (#view.wins == 1 and ' · ' .. render.one_line(item.title) or ''))
end

--- Opens and closes views until they match the session's pending approvals.
---@param session tether.Session
function M.follow(session)
  for id, view in pairs(views) do
    if view.session == session and not session.approvals[id] then
      views[id] = nil
      windows.when_calm(function()
        windows.close(view.wins, view.bufs)
      end)
    end
  end
  for id, item in pairs(session.approvals) do
    if not views[id] then
      views[id] = { session = session, wins = {}, bufs = {} }
      task.say('an approval waits. :Tether approve')
      task.run(function()
        local whole = config.open_approvals and session:whole(item)
        return whole and windows.when_calm(function()
          return views[id] and open(session, whole)
        end)
      end)
    end
  end
end

--- Inside a task: goes to an approval, the oldest unless one is given.
---@param session tether.Session
---@param item? tether.Item
function M.visit(session, item)
  local pending = vim.tbl_values(session.approvals)
  table.sort(pending, function(a, b)
    return a.order < b.order
  end)
  item = session:whole(item or pending[1] or error('Nothing waits for approval.', 0))
  local view = views[item.id]
  if view then
    open(session, item)
    api.nvim_set_current_win(view.wins[#view.wins])
  end
end

return M
