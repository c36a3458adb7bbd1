# What runs inside a guest. Each tests/guest/test_*.c is one cmocka program and the other files
# there are shared by all; each tests/guest/programs/*.c is a program for tests to start.
GUEST_SOURCES := $(wildcard tests/guest/*.c tests/guest/programs/*.c)
GUEST_MAINS := $(filter tests/guest/test_% tests/guest/programs/%,$(GUEST_SOURCES))
GUEST_SUPPORT := $(patsubst %.c,$(BUILD)/obj/%.o,$(filter-out $(GUEST_MAINS),$(GUEST_SOURCES)))
GUEST_LIBS := -Wl,--as-needed $(LIBS) -lcmocka -luring -pthread

$(BUILD)/obj/tests/guest/%.o: WARNINGS := -Wall -Werror

$(BUILD)/obj/guest.a: $(GUEST_SUPPORT) $(filter-out %/loader/cli/main.o,$(OBJECTS))
	rm -f $@
	$(AR) rcsT $@ $^

$(BUILD)/guest/test_%: $(BUILD)/obj/tests/guest/test_%.o $(BUILD)/obj/guest.a
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -o $@ $^ $(GUEST_LIBS)

$(BUILD)/guest/%: $(BUILD)/obj/tests/guest/programs/%.o $(BUILD)/obj/guest.a
	@mkdir -p $(@D)
	$(CC) $(LDFLAGS) -o $@ $^ $(GUEST_LIBS)

$(BUILD)/guest/nothing: LDFLAGS += -static -nostdlib -e start
$(BUILD)/guest/nothing: GUEST_LIBS :=

.PHONY: guest-programs
guest-programs: all $(addprefix $(BUILD)/guest/,$(basename $(notdir $(GUEST_MAINS))))

-include $(GUEST_SOURCES:%.c=$(BUILD)/obj/%.d)
