# The library behind `msrgate run`. It links nothing but libc.
PRELOAD := $(BUILD)/lib/msrgate/libmsrgate-run.so

all: $(PRELOAD)

# The library defines the functions that fortified headers would wrap, and binds at start-up
# because a first call may come from a signal handler.
$(PRELOAD): $(wildcard loader/tools/preload/*.[ch]) bpf/abi.h bpf/ask.h loader/util/order.h \
		loader/util/msr_safe.h
	@mkdir -p $(@D)
	$(CC) $(DIALECT) $(WARNINGS) $(CPPFLAGS) $(CFLAGS) -Wp,-U_FORTIFY_SOURCE -fPIC \
		-fvisibility=hidden $(LDFLAGS) -shared -Wl,-z,now,-z,defs,-soname,$(@F) \
		-o $@ $(filter %.c,$^)
