-- Unified diffs, as the daemon writes them.
local lines = require('tether.lines')

local M = {}

---@alias tether.Side { start: integer, lines: string[] }
---@alias tether.Hunk { old: tether.Side, new: tether.Side }

--- Line counts decide where a hunk ends, since a changed line may look like a header.
---@param diff string
---@return { name: string, hunks: tether.Hunk[] }[] files
---@return boolean has_remarks Whether the diff says more than its hunks do, such as that a mode changes.
function M.parse(diff)
  local files, hunk, left, has_remarks = {}, nil, 0, false
  for _, line in ipairs(lines.split(diff)) do
    local mark, text = line:sub(1, 1), line:sub(2):gsub('^\239\187\191', '')
    local old, old_count, new, new_count = line:match('^@@ %-(%d+),(%d+) %+(%d+),(%d+) @@')
    if left > 0 then
      for _, side in ipairs(({ ['-'] = { 'old' }, ['+'] = { 'new' }, [' '] = { 'old', 'new' } })[mark] or {}) do
        table.insert(hunk[side].lines, text)
        left = left - 1
      end
    elseif old then
      hunk = { old = { start = tonumber(old), lines = {} }, new = { start = tonumber(new), lines = {} } }
      left = tonumber(old_count) + tonumber(new_count)
      table.insert(files[#files].hunks, hunk)
    elseif vim.startswith(line, '--- ') then
      table.insert(files, { name = line:sub(7), hunks = {} })
    elseif vim.startswith(line, '+++ b/') then
      files[#files].name = line:sub(7)
    elseif line ~= '' and line ~= '+++ /dev/null' and mark ~= '\\' then
      has_remarks = true
    end
  end
  return files, has_remarks
end

--- Where a side of a hunk stands in a text, nearest to where it is said to be.
---@param text string[]
---@param side tether.Side
---@return integer?
local function locate(text, side)
  local function stands(at)
    for index, line in ipairs(side.lines) do
      if text[at + index - 1] ~= line then
        return nil
      end
    end
    return at
  end
  local start = #side.lines == 0 and side.start + 1 or side.start
  for distance = 0, #text + start do
    local at = stands(start + distance) or stands(start - distance)
    if at then
      return at
    end
  end
end

--- A copy of `text` in which each hunk's `from` side is replaced by the other.
---@param text string[]
---@param hunks tether.Hunk[]
---@param from 'old'|'new'
---@return string[] patched
---@return integer misses The hunks that were not found.
function M.apply(text, hunks, from)
  local misses = 0
  for index = #hunks, 1, -1 do
    local present, wanted = hunks[index][from], hunks[index][from == 'old' and 'new' or 'old']
    local at = locate(text, present)
    if at then
      local above = vim.list_extend(vim.list_slice(text, 1, at - 1), wanted.lines)
      text = vim.list_extend(above, text, at + #present.lines)
    else
      misses = misses + 1
    end
  end
  return text, misses
end

return M
