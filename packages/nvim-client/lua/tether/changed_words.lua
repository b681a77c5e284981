-- Marks the words that differ between a removed line of a diff in the transcript and the line that replaces it.
local api = vim.api

local MARKS = api.nvim_create_namespace('tether.changed_words')
--- The bytes of the bar, the space and the sign that start each line.
local PREFIX = #'│ +'
--- Longer lines and larger diffs stay unmarked, so that painting stays quick.
local MAX_BYTES, MAX_PAIRS = 500, 100
local diff = vim.text and vim.text.diff or vim.diff

local M = { namespace = MARKS }

---@param line string
---@return string[] words Each sign or space counts as a word.
---@return integer[] columns Where each word starts, and then where the line ends.
local function words_of(line)
  local words, columns = {}, { PREFIX }
  while columns[#columns] < #line do
    local at = columns[#columns]
    local word = line:match('^[%w_\128-\255]+', at + 1) or line:sub(at + 1, at + 1)
    table.insert(words, word)
    table.insert(columns, at + #word)
  end
  return words, columns
end

---@param buf integer
---@param old_row integer
---@param old string
---@param new_row integer
---@param new string
local function mark_pair(buf, old_row, old, new_row, new)
  if math.max(#old, #new) > MAX_BYTES or math.min(#old, #new) == PREFIX then
    return
  end
  local old_words, old_columns = words_of(old)
  local new_words, new_columns = words_of(new)
  local function mark(row, columns, first, count, group)
    if count > 0 then
      api.nvim_buf_set_extmark(buf, MARKS, row, columns[first], { end_col = columns[first + count], hl_group = group })
    end
  end
  local before, after = table.concat(old_words, '\n') .. '\n', table.concat(new_words, '\n') .. '\n'
  for _, hunk in ipairs(diff(before, after, { result_type = 'indices', interhunkctxlen = 1 })) do
    mark(old_row, old_columns, hunk[1], hunk[2], 'tetherRemovedWord')
    mark(new_row, new_columns, hunk[3], hunk[4], 'tetherAddedWord')
  end
end

--- Lines are paired only where as many were added as removed, since any other pairing is a guess.
---@param buf integer
---@param row integer Where `shown` starts.
---@param shown string[] An item's lines, in which each of the diff's follows a bar and a space.
function M.draw(buf, row, shown)
  local removed, added, pairs_left = {}, {}, MAX_PAIRS
  for index = 1, #shown + 1 do
    local sign = (shown[index] or ''):match('^│ (.)') or (shown[index] or ''):match('^┆ (.)')
    if sign == '-' or sign == '+' then
      table.insert(sign == '-' and removed or added, index)
    elseif sign ~= '\\' then
      for pair = 1, #removed == #added and math.min(#added, pairs_left) or 0 do
        mark_pair(buf, row + removed[pair] - 1, shown[removed[pair]], row + added[pair] - 1, shown[added[pair]])
        pairs_left = pairs_left - 1
      end
      removed, added = {}, {}
    end
  end
end

return M
