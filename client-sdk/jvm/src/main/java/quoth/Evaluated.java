package quoth;

import java.util.List;
import java.util.Map;

/**
 * The result of evaluating a circuit.
 *
 * @param outputs for each set of inputs, in order, each output's numbers by its name
 * @param proof what the receipts proved
 * @param bundle the evidence under {@link Option#save}, or null. It holds no input and no output
 */
public record Evaluated(List<Map<String, double[]>> outputs, Proof proof, byte[] bundle) {}
