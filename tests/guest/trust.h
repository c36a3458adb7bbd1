/* For bodies that ask whether the gate trusts their memory with a masked write. */
#pragma once

#include "fixture.h"

int own_device(void); /* of CPU 0, opened once */
/* A forbidden value gets EACCES, and an allowed one lands. */
void assert_trusted_at(uint64_t *buffer);
/* Even an allowed value gets EOPNOTSUPP. The other two safe paths stay open. */
void assert_distrusted_at(uint64_t *buffer);
/* The same on the stack. */
void assert_trusted(void);
void assert_distrusted(void);
