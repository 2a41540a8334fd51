SELECT * FROM mapped_instruction(12345678, 0, 1)
