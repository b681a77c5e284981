-- Straight-line code over callbacks, so that nothing blocks the editor.
local M = {}

---@param text string
---@param level? integer
function M.say(text, level)
  vim.notify('Tether: ' .. text, level or vim.log.levels.INFO)
end

--- Runs `work` in a coroutine, and shows its error if it raises one.
---@param work function
function M.run(work, ...)
  coroutine.wrap(function(...)
    local ok, problem = pcall(work, ...)
    if not ok then
      M.say(tostring(problem), vim.log.levels.WARN)
    end
  end)(...)
end

--- Inside a task: waits until `start` calls back, and returns what it passed.
---@param start fun(done: function)
---@return any, any
function M.await(start)
  local thread = coroutine.running()
  start(vim.schedule_wrap(function(...)
    assert(coroutine.resume(thread, ...))
  end))
  return coroutine.yield()
end

---@generic T
---@param prompt string
---@param items T[]
---@param label? fun(item: T): string
---@return T?
function M.select(prompt, items, label)
  return (
    M.await(function(done)
      vim.ui.select(items, { prompt = prompt, format_item = label, kind = 'tether' }, done)
    end)
  )
end

---@param prompt string
---@return string?
function M.input(prompt)
  return (M.await(function(done)
    vim.ui.input({ prompt = prompt }, done)
  end))
end

return M
