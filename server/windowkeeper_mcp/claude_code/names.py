"""The names that the plugin's files, Claude Code and the server must agree on."""

HOST = "claude-code"
PLUGIN = "windowkeeper"
SERVER = "wk"
TOOL_PREFIX = f"mcp__plugin_{PLUGIN}_{SERVER}__"
CALL_ID = "claudecode/toolUseId"  # in a call's `_meta`
# The plugin sets this variable, and its server then answers two tools that no model is shown.
VARIABLE = "WINDOWKEEPER_PLUGIN"
MOD_TOOL = "claude_code_mod"
HOOK_TOOL = "claude_code_hook"
BULKY_CHARS = 1000  # a smaller result is not shown to the server; every preview is larger
