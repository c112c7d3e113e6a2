# Functions that workflowcheck takes for non-deterministic, and that are not.
decls:
  # Its result depends on its input alone. The check sees only the caches of reflect and encoding/json.
  (*encoding/json.Decoder).Decode: false
  # It formats as fmt.Sprintf does, which the check allows. Writing to os.Stdout or os.Stderr is still caught.
  fmt.Fprintf: false
