/* A Container Device Interface file, with which one option brings a container the device nodes and
 * msrgate itself. It grants nothing. */
#pragma once

#define CDI_KIND "msrgate/msr"

/* The file's text, which the caller frees. Reports a failure. */
int cdi_describe(char **text);
