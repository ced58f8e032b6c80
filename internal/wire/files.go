package wire

// FilesCommand makes bailey-guest move files, as a visit. Its one argument is a
// visit.File as JSON, and it starts in the workspace. If it fails, its status is
// not zero and its stderr holds one problem.Problem as JSON.
const FilesCommand = "__files"
