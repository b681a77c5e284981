---@class tether.Config
---@field cmd? string[] How to run `tether`.
---@field width? number Of the panel: columns, or below 1 a share of the screen.
---@field save_edits? boolean Save a modified buffer when the agent has edited it.
---@field open_approvals? boolean Prepare a tab page for each approval.
return { cmd = { 'tether' }, width = 0.4, save_edits = false, open_approvals = true }
