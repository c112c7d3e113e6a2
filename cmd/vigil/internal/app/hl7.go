package app

// HL7Settings say where and how HL7 v2 is received.
type HL7Settings struct {
	MLLPListen string `name:"mllp-listen" placeholder:"HOST:PORT" help:"Address of the HL7 v2 listener."`
}

func (a *App) wireHL7() {}
