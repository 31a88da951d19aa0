package quoth;

/** Who cannot forge a receipt. */
public enum Level {
  /** Anyone who reaches the software TPM can. */
  DEV,
  /** All but root on the node. */
  HOST,
  /** Root cannot either. */
  SEALED
}
