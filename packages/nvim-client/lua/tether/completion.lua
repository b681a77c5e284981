-- Completes `/command` and `@file` in the prompt as they are typed.
local api = vim.api
local task = require('tether.task')

local M = {}

---@return string word
---@return integer column
local function word_at_cursor()
  local row, column = unpack(api.nvim_win_get_cursor(0))
  local left = api.nvim_get_current_line():sub(1, column)
  -- An @ may follow a parenthesis, or text such as Chinese that needs no space. An open quote allows spaces.
  local before = '[%s(\128-\255]'
  local mention = (' ' .. left):match(before .. '(@"[^"]*)$') or (' ' .. left):match(before .. '(@%S*)$')
  local word = row == 1 and left:match('^/%S*$') or mention or ''
  return word, column - #word + 1
end

--- Inside a task.
---@param session tether.Session
---@param word string
---@return table[]
local function matches(session, word)
  if vim.startswith(word, '@') then
    return vim.tbl_map(function(path)
      return { word = (path:find('%s') and '@"%s"' or '@%s'):format(path), equal = 1 }
    end, session:call('file/complete', { query = word:sub(2) }).paths)
  end
  local found = {}
  for _, command in ipairs(session:call('command/list').commands) do
    if vim.startswith('/' .. command.name, word) then
      table.insert(found, { word = '/' .. command.name, menu = command.description })
    end
  end
  return found
end

--- Closes the menu, and leaves the text as it is.
function M.close()
  if vim.fn.pumvisible() == 1 then
    vim.fn.complete(vim.fn.col('.'), {})
  end
end

---@param buf integer
---@param session fun(): tether.Session
function M.attach(buf, session)
  local latest
  api.nvim_create_autocmd({ 'TextChangedI', 'TextChangedP' }, {
    buffer = buf,
    callback = function()
      local word, column = word_at_cursor()
      local repeated = word == latest or vim.fn.complete_info({ 'selected' }).selected >= 0
      latest = word
      -- A menu over a recalled command would take the next <Up>.
      if word == '' or repeated or vim.b.tether_recalled == vim.b.changedtick then
        return
      end
      task.run(function()
        local found = matches(session(), word)
        if api.nvim_get_current_buf() == buf and vim.fn.mode() == 'i' and word_at_cursor() == word then
          local completeopt = vim.go.completeopt
          vim.go.completeopt = 'menuone,noselect'
          vim.fn.complete(column, found)
          vim.go.completeopt = completeopt
        end
      end)
    end,
  })
end

return M
