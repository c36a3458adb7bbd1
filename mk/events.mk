# `msrgate log --journal` sends structured fields.
LIBS += -lsystemd
