package printable

// Command is Shell, clipped to limit bytes. It reads no more of the words than that.
func Command(words []string, limit int) string {
	var start []string
	for room := limit + 1; room > 0 && len(start) < len(words); {
		word := words[len(start)]
		start, room = append(start, word[:min(len(word), room)]), room-len(word)-1
	}
	text := Shell(start...)
	if len(start) < len(words) {
		text += " ..."
	}
	return Clip(text, limit)
}
