-- Shows the file's line numbers beside a diff in the transcript. They are virtual text, so a yank gives only the diff.
local api = vim.api

local MARKS = api.nvim_create_namespace('tether.line_numbers')

local M = { namespace = MARKS }

---@param buf integer
---@param row integer From 0.
---@param column integer
---@param number? integer A removed line has none.
function M.put(buf, row, column, number)
  local shown = { { ('%4s '):format(number or ''), 'LineNr' } }
  api.nvim_buf_set_extmark(buf, MARKS, row, column, { virt_text = shown, virt_text_pos = 'inline' })
end

---@param buf integer
---@param row integer Where `shown` starts.
---@param shown string[] An item's lines, in which each of the diff's follows a bar and a space.
function M.draw(buf, row, shown)
  local column, line, old_left, new_left = #'│ ', 0, 0, 0
  for index, text in ipairs(shown) do
    local old_count, start, new_count = text:sub(column + 1):match('^@@ %-%d+,(%d+) %+(%d+),(%d+) @@')
    local mark = (vim.startswith(text, '│ ') or vim.startswith(text, '┆ ')) and text:sub(column + 1, column + 1)
    if start then
      line, old_left, new_left = tonumber(start), tonumber(old_count), tonumber(new_count)
    elseif old_left + new_left > 0 and (mark == ' ' or mark == '+' or mark == '-') then
      M.put(buf, row + index - 1, column, mark ~= '-' and line or nil)
      old_left = old_left - (mark == '+' and 0 or 1)
      if mark ~= '-' then
        line, new_left = line + 1, new_left - 1
      end
    end
  end
end

return M
