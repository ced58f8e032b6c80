// Package needs says what each function of Lex's library needs of a grant. It
// goes by what the function touches, not by the name of its effect.
package needs

import (
	"slices"
	"strings"

	"github.com/bailey-runtime/bailey/schemas/grant"
)

// Of takes a name such as "io.write". A zero grant means that the function is
// not governed. What is not known must be refused.
func Of(std string) (needs grant.Grant, known bool) {
	var (
		read   = grant.Grant{Filesystem: grant.FilesystemReadOnly}
		write  = grant.Grant{Filesystem: grant.FilesystemReadWrite}
		listen = grant.Grant{Network: grant.NetworkLoopback}
		dial   = grant.Grant{Network: grant.NetworkAllowlist}
	)
	switch std {
	case "io.read", "fs.exists", "fs.glob", "fs.is_dir", "fs.is_file", "fs.list_dir", "fs.stat", "fs.walk",
		"arrow.read_csv", "arrow.read_parquet", "arrow.read_parquet_cols", "tls.from_pem_files",
		"vcs.get_blob", "vcs.has_blob", "vcs.ref_get", "moe.pin", "moe.prefetch_hint":
		return read, true
	case "io.write", "fs.copy", "fs.mkdir_p", "fs.remove", "arrow.write_csv", "arrow.write_parquet",
		"kv.open", "log.set_sink", "vcs.put_blob", "vcs.ref_set":
		return write, true
	case "net.get", "net.post", "net.dial_ws", "net.dial_ws_actor", "http.get", "http.post", "http.send", "http.stream_lines",
		"redis.connect", "agent.cloud_complete", "agent.cloud_stream", "agent.send_a2a",
		// A local model is a server outside the box.
		"agent.local_complete":
		return dial, true
	case "net.serve", "net.serve_with", "net.serve_fn", "net.serve_fn_with", "net.serve_routed", "net.serve_routed_with",
		"net.serve_quic", "net.serve_quic_fn", "net.serve_quic_routed",
		"net.serve_ws", "net.serve_ws_fn", "net.serve_ws_fn_actor", "net.serve_ws_fn_auth":
		return listen, true
	case "net.serve_tls":
		// It is given the paths of its certificate and key.
		return listen.Join(read), true
	case "sql.open":
		// Its argument is a file or a server.
		return write.Join(dial), true
	case "process.run", "process.spawn", "agent.call_mcp":
		return grant.Grant{Exec: grant.ExecSandboxed}, true
	}
	module, function, _ := strings.Cut(std, ".")
	return grant.Grant{}, function != "" && (slices.Contains(inside, module) || slices.Contains(strings.Fields(free(module)), function))
}

// inside lists the modules that reach no file, network or process. The box's
// environment holds only what the run was given, and never a secret's value.
var inside = []string{
	"approval", "bytes", "chat", "cli", "conc", "crypto", "csv", "datetime", "decimal", "deque", "df", "dotenv", "duration",
	"env", "float", "flow", "int", "iter", "json", "list", "map", "math", "option", "parser", "rand", "random", "regex",
	"result", "set", "str", "stream", "test", "time", "toml", "tuple", "yaml",
}

// free lists the functions of any other module that need nothing. They are
// pure, or use the standard streams, or a handle whose opening was governed.
func free(module string) string {
	switch module {
	case "arrow":
		return "col_count col_max_int col_mean col_min_int col_names col_sum_float col_sum_int col_type drop_col " +
			"from_float_columns from_int_columns from_str_columns head ncols nrows rename_col select_cols slice tail"
	case "http":
		return "json_body text_body with_auth with_header with_query with_timeout_ms"
	case "io":
		return "argv print readline"
	case "kv":
		return "close contains delete get list_prefix put"
	case "log":
		return "debug error info warn set_format set_level"
	case "moe":
		return "stats unpin usage_snapshot"
	case "net":
		return "default_opts"
	case "process":
		return "kill read_stderr_line read_stdout_line wait"
	case "redis":
		return "brpop close del exists expire get hdel hget hgetall hset llen lpush psubscribe publish rpush set set_ex subscribe"
	case "sql":
		return "begin close commit exec exec_tx get_bool get_float get_int get_str query query_iter query_tx rollback"
	case "tls":
		return "self_signed"
	}
	return ""
}

// Effects lists the names that a row may hold.
func Effects() []string {
	return strings.Fields("a2a approval budget chat concurrent crypto env fs_read fs_walk fs_write io kv llm llm_cloud llm_local " +
		"log mcp moe net panic proc random sql stream time vcs")
}
