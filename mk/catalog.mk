# The assembler embeds these files, so the compiler's own list of dependencies misses them.
$(BUILD)/obj/loader/resolve/data.o $(BUILD)/sanitized/loader/resolve/data.o: $(wildcard policy/*.yaml)
